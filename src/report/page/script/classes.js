// The list of classes, and the view of one.

function classLine(k) {
  const { actual: rows, predicted: answered, hits, recall, confusedWith } = data.classes[k];
  const name = el("span.name", classLink(k));
  if (!data.scored) return el("li.line", name, el("span.figure", `The answer on ${counted(answered, "row")}`));
  if (!rows) return el("li.line", name, el("span.figure", badge("plain", "no rows to check")));
  const confusion = confusedWith.length > 0 && el("span.remark", "Most often taken for ", classLink(confusedWith[0][0]));
  return el("li.line", name, el("span.figure", bar(recall), el("b", outOf(hits, rows))), confusion);
}

function classesView() {
  const lastIfUnchecked = (key) => (k) => (data.classes[k].actual ? key(data.classes[k]) : Number.MAX_VALUE);
  const byScore = { "Weakest first": lastIfUnchecked((one) => one.recall), "Strongest first": lastIfUnchecked((one) => -one.recall) };
  return el(
    "div",
    el("h2", capital(CLASSES)),
    el("p", `Every ${CLASS} that the model knows`, data.scored && ", and how many of its rows the model recognises", "."),
    searchableList({
      items: range(data.classes.length),
      one: CLASS,
      many: CLASSES,
      nameOf: className,
      orders: { ...(data.scored && byScore), "As in the data": (k) => k },
      lineOf: classLine,
    }),
  );
}

function classScoresCard(k) {
  const { actual: rows, predicted: answered, hits, likelyRecall } = data.classes[k];
  const [low, high] = likelyRecall ?? [];
  return card(
    "How often is it right?",
    rows > 0
      ? el("p", `Of the rows with this ${CLASS}, the model recognises `, el("b", { id: "recall" }, outOf(hits, rows)), `. On more rows like them, expect ${percent(low)} to ${percent(high)}.`)
      : el("p", `None of these rows has this ${CLASS}, so nothing shows whether the model recognises it.`),
    answered > 0
      ? el("p", "When it gives this answer, it is right on ", el("b", { id: "precision" }, outOf(hits, answered)), ".")
      : el("p", "It never gives this answer on these rows."),
  );
}

function confusionCard(k) {
  const { actual: rows, hits, confusedWith } = data.classes[k];
  if (!TASK.hasRivals || !rows) return null;
  const line = ([other, count]) => measure(classLink(other), count / rows, counted(count, "row"));
  const rest = rows - hits - sum(confusedWith.map(([, count]) => count));
  return card(
    "What is it taken for?",
    confusedWith.length ? el("ul.measures", { id: "confused" }, confusedWith.map(line)) : el("p", "Nothing else, on these rows."),
    rest > 0 && el("p.quiet", `Other classes take ${counted(rest, "more row")}.`),
  );
}

function evidenceCard(id, title, about, terms) {
  const largest = Math.max(...terms.map(([, points]) => Math.abs(points)));
  const line = ([d, points]) => measure(conceptLink(d), Math.abs(points) / largest, signed(points));
  return card(title, terms.length ? [el("p.quiet", about), el(`ul.measures.${id}`, { id }, terms.map(line))] : el("p", "No concept was found that does."));
}

function classView(k) {
  const one = data.classes[k];
  const versus = !TASK.hasRivals ? "" : ", relative to other classes";
  const ownRows = data.scored ? "its rows" : "the rows that get this answer";
  const answer = ({ row, value }) => (!TASK.hasRivals ? `The model gave it ${chance(value)}.` : [`${chance(value)} sure of `, classLink(data.rows[row].answer)]);
  const truth = ({ row, value }) => (!TASK.hasRivals ? `The model gave it ${chance(value)}.` : [`${chance(value)} sure, but it is `, classLink(data.rows[row].truth)]);
  return el(
    "div",
    backButton(),
    el("h2", className(k)),
    el(
      "div.cards.pair",
      data.scored && [classScoresCard(k), confusionCard(k)],
      evidenceCard("for", "What speaks for it?", `The points that it gains from each concept present in ${ownRows}, on average${versus}.`, one.for),
      evidenceCard("against", "What speaks against it?", `The points that it loses when a named concept is present${versus}.`, one.against),
    ),
    el("p.quiet", POINTS),
    exhibits("Where it is missed", `Rows with this ${CLASS} on which the model was most surely wrong.`, one.missed, answer),
    exhibits("False alarms", `Rows without this ${CLASS} on which the model was surest of it.`, one.falseAlarms, truth),
    roomNote(),
  );
}
