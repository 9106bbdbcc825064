// The list of concepts, and the view of one.

function conceptLine(d) {
  const { counts, serves } = data.concepts[d];
  const [name, grade] = [el("span.name", link(`concept/${d}`, conceptName(d))), el("span.figure", gradeBadge(gradeOf(d)))];
  const { actual, predicted, hits } = counts ?? {};
  const remark = actual
    ? [`Found on ${outOf(hits, actual)}; `, predicted ? `right on ${percent(hits / predicted)} of sightings` : "never seen"]
    : serves.length > 0 && ["Speaks for ", joined(serves.map(classLink))];
  return el("li.line", name, grade, remark && el("span.remark", remark));
}

function conceptsView() {
  const present = new Set(range(data.concepts.length).map(gradeOf));
  const meaning = (grade) => el("li", gradeBadge(grade), " ", GRADES[grade].meaning);
  const ranks = range(data.concepts.length).map(trustRank);
  const isGraded = (d) => !["unchecked", "unnamed"].includes(gradeOf(d));
  return el(
    "div",
    el("h2", "Concepts"),
    el("p", `What the model looks for in a row, and how well it agrees with ${RECORD}.`),
    el("details", el("summary", "What the grades mean"), el("ul.plain", Object.keys(GRADES).filter((grade) => present.has(grade)).map(meaning))),
    searchableList({
      items: range(data.concepts.length),
      one: "concept",
      nameOf: conceptName,
      orders: {
        "Least reliable first": (d) => ranks[d],
        "Most reliable first": (d) => (isGraded(d) ? -ranks[d] : ranks[d]),
        "As in the data": (d) => d,
      },
      lineOf: conceptLine,
    }),
  );
}

function recognitionCard(d) {
  const { counts: { known, actual: has, predicted: seen, hits: found }, rocAuc } = data.concepts[d];
  if (!known) return card("How well is it recognised?", el("p", "None of these rows says whether it has this concept."));
  return card(
    "How well is it recognised?",
    has > 0 && el("p", "Of the rows that have it, the model finds it on ", el("b", { id: "found" }, outOf(found, has)), "."),
    seen > 0 ? el("p", "When the model sees it, it is right on ", el("b", { id: "sightings" }, outOf(found, seen)), ".") : el("p", "The model never sees it."),
    rocAuc !== null && el("p", "Given one row with it and one without, the model picks the right one ", el("b", { id: "ranked" }, percent(rocAuc)), " of the time. A coin would get 50%."),
    el("p.quiet", `Measured against ${RECORD}, on `, el("span", { id: "known" }, counted(known, "row")), "."),
  );
}

function roleCard(d) {
  const { serves, closest } = data.concepts[d];
  return card(
    "What does the model use it for?",
    serves.length
      ? el("p", { id: "serves" }, "It speaks for ", joined(serves.map(classLink)), ".")
      : el("p", { id: "serves" }, `It speaks for no ${CLASS} in particular.`),
    !isNamed(d) && (closest
      ? el("p", { id: "closest" }, "The named concept most like it is ", conceptLink(closest[0]), `. Their likeness is ${closest[1].toFixed(2)}, where 0 is unrelated and 1 is the same.`)
      : el("p", { id: "closest" }, "No named concept is like it.")),
  );
}

function conceptView(d) {
  const { missed, falseAlarms, strongest } = data.concepts[d];
  const caption = ({ row, value }) => {
    const { truth } = data.rows[row];
    return [isNamed(d) ? `The model gave it ${presence(value)}. ` : `Strength ${value.toFixed(2)}. `, truth !== undefined && ["Class: ", classLink(truth)]];
  };
  const hasMaps = [missed, falseAlarms, strongest].flat().some((exhibit) => exhibit.map);
  const shading = el("input", { type: "checkbox", checked: "", onchange: () => view.classList.toggle("unshaded", !shading.checked) });
  const view = el(
    "div",
    backButton(),
    el("h2", conceptName(d)),
    el("p", gradeBadge(gradeOf(d)), " ", GRADES[gradeOf(d)].meaning),
    el("div.cards.pair", isNamed(d) && recognitionCard(d), roleCard(d)),
    hasMaps && el("div.note", el("label.inline", shading, "Show where it looks"), el("p", MAP_CAVEAT)),
    exhibits("Where it is missed", `${RECORDED} as present, but the model saw least of it.`, missed, caption),
    exhibits("False alarms", `${RECORDED} as absent, but the model saw most of it.`, falseAlarms, caption),
    exhibits("Where it is strongest", "The rows on which the model sees most of it.", strongest, caption),
    roomNote(),
  );
  return view;
}
