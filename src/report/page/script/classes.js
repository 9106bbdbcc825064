// The list of classes, and the view of one.

function classLine(k) {
  const { actual: rows, predicted: answered, hits, recall, confusedWith } = data.outputs[k];
  const name = el("span.name", classLink(k));
  if (!data.scored) return el("li.line", name, el("span.figure", `The answer on ${counted(answered, "row")}`));
  if (!rows) return el("li.line", name, el("span.figure", badge("plain", "no rows to check")));
  const confusion = confusedWith.length > 0 && el("span.remark", "Most often taken for ", classLink(confusedWith[0][0]));
  return el("li.line", name, el("span.figure", bar(recall), el("b", outOf(hits, rows))), confusion);
}

function classesView() {
  const lastIfUnchecked = (key) => (k) => (data.outputs[k].actual ? key(data.outputs[k]) : Number.MAX_VALUE);
  const byScore = { "Weakest first": lastIfUnchecked((one) => one.recall), "Strongest first": lastIfUnchecked((one) => -one.recall) };
  return el(
    "div",
    el("h2", capital(CLASSES)),
    el("p", `Every ${CLASS} that the model knows`, data.scored && ", and how many of its rows the model recognises", "."),
    searchableList({
      items: range(data.outputs.length),
      one: CLASS,
      many: CLASSES,
      nameOf: className,
      orders: { ...(data.scored && byScore), "As in the data": (k) => k },
      lineOf: classLine,
    }),
  );
}

function classScoresCard(k) {
  const { actual: rows, predicted: answered, hits, likelyRecall } = data.outputs[k];
  const [low, high] = likelyRecall ?? [];
  return card(
    "How often is it right?",
    rows > 0
      ? el("p", `Of the rows with this ${CLASS}, the model recognises `, el("b", { id: "recall" }, outOf(hits, rows)), `. On more rows like them, expect ${percent(low)} to ${percent(high)}.`)
      : el("p", `None of these rows has this ${CLASS}, so there are no rows to tell whether the model recognises it.`),
    answered > 0
      ? el("p", "When it gives this answer, it is right on ", el("b", { id: "precision" }, outOf(hits, answered)), ".")
      : el("p", "It never gives this answer on these rows."),
  );
}

function confusionCard(k) {
  const { actual: rows, hits, confusedWith } = data.outputs[k];
  if (!TASK.hasRivals || !rows) return null;
  const line = ([other, count]) => measure(classLink(other), count / rows, counted(count, "row"));
  const rest = rows - hits - sum(confusedWith.map(([, count]) => count));
  return card(
    "What is it taken for?",
    confusedWith.length ? el("ul.measures", { id: "confused" }, confusedWith.map(line)) : el("p", "Nothing else, on these rows."),
    rest > 0 && el("p.quiet", `Other classes take ${counted(rest, "more row")}.`),
  );
}

function classView(k) {
  const one = data.outputs[k];
  const answer = ({ row, value }) => (TASK.isSeveral ? `The model gave it ${chance(value)}.` : [`${chance(value)} sure of `, classLink(data.rows[row].answer)]);
  const truth = ({ row, value }) => (TASK.isSeveral ? `The model gave it ${chance(value)}.` : [`${chance(value)} sure, but it is `, classLink(data.rows[row].truth)]);
  return el(
    "div",
    backButton(),
    el("h2", className(k)),
    el(
      "div.cards.pair",
      data.scored && [classScoresCard(k), confusionCard(k)],
      leaningCard(one, "for", "What speaks for it?", conceptLink),
      leaningCard(one, "against", "What speaks against it?", conceptLink),
    ),
    el("p.quiet", LEANINGS),
    exhibits("Where it is missed", `Rows with this ${CLASS} on which the model was most surely wrong.`, one.missed, answer),
    exhibits("False alarms", `Rows without this ${CLASS} on which the model was surest of it.`, one.falseAlarms, truth),
    roomNote(),
  );
}
