// The list of concepts, in which a category is one line.

function judgedRemark({ d, topic }) {
  if (topic) return topic.attribute.known > 0 && `Right on ${outOf(topic.attribute.right, topic.attribute.known)}`;
  const { counts, error, guess, activeRows } = data.concepts[d];
  if (!isNamed(d)) return activeRows ? (goesWith(d) ?? `Active in ${outOf(activeRows, data.rowCount)}`) : "Active in none of these rows";
  if (!counts) return error !== null && `Typical error ${beside(spanOf(d), error)}, against ${beside(spanOf(d), guess)} for its average`;
  const { actual, predicted, hits } = counts;
  return actual > 0 && [`Found on ${outOf(hits, actual)}; `, predicted ? `right on ${percent(hits / predicted)} of sightings` : "never seen"];
}

function judgedLine(judged) {
  const remark = judgedRemark(judged);
  return el("li.line", el("span.name", link(judged.route, judged.name)), el("span.figure", gradeBadge(judged.grade)), remark && el("span.remark", remark));
}

function conceptsView() {
  const meanings = (grade) => [...new Set(JUDGED.filter((own) => own.grade === grade).map(gradeMeaning))];
  const explained = (grade) => meanings(grade).map((meaning) => el("li", gradeBadge(grade), " ", meaning));
  const isJudged = ({ grade }) => !["unchecked", "unnamed"].includes(grade);
  return el(
    "div",
    el("h2", "Concepts"),
    el("p", `What the model looks for in a row, and how well it agrees with ${RECORD}.`),
    el("details", el("summary", "What the marks mean"), el("ul.plain", Object.keys(GRADES).map(explained))),
    searchableList({
      items: JUDGED,
      one: "concept",
      nameOf: ({ name, topic }) => [name, ...(topic?.members.map(memberName) ?? [])].join(" "),
      orders: {
        "Least reliable first": ({ trust }) => trust,
        "Most reliable first": (own) => (isJudged(own) ? -own.trust : own.trust),
        "As in the data": ({ d, topic }) => d ?? topic.members[0],
      },
      lineOf: judgedLine,
    }),
  );
}
