// The first view: under the verdict, where the model is weak and what can be believed.

const WEAKEST_SHOWN = 6;

function leastSureAnswer() {
  if (data.leastSure === null) return null;
  const { hits, predicted } = data.outputs[data.leastSure];
  return el("p", "Its least reliable answer is ", classLink(data.leastSure), ", which is right on ", el("b", { id: "least-sure" }, outOf(hits, predicted)), ".");
}

function weakestClassesCard() {
  const all = data.outputs;
  const missed = range(all.length).filter((k) => all[k].hits < all[k].actual);
  const weakest = sortedBy(missed, (k) => all[k].recall).slice(0, WEAKEST_SHOWN);
  const line = (k) => measure(classLink(k), all[k].recall, outOf(all[k].hits, all[k].actual));
  const part = weakest.length < missed.length ? `These are the ${weakest.length} weakest.` : "The weakest is first.";
  const unchecked = all.filter(({ actual }) => !actual).length;
  return card(
    "Where does it go wrong?",
    el("p", weakest.length ? `The rows that it recognises, of each ${CLASS} that it sometimes misses. ${part}` : `It misses no ${CLASS} on these rows.`),
    el("ul.measures.stacked", weakest.map(line)),
    leastSureAnswer(),
    unchecked > 0 && el("p", { id: "unchecked" }, `For ${counted(unchecked, CLASS, CLASSES)} there are no rows to tell.`),
    el("p", link("classes", `See all ${CLASSES}`)),
  );
}

function conceptGradesCard() {
  const named = JUDGED.filter(({ grade }) => grade !== "unnamed");
  const countOf = (grade) => named.filter((own) => own.grade === grade).length;
  const line = (grade) => measure(gradeBadge(grade), countOf(grade) / named.length, whole(countOf(grade)));
  const doubtful = named.filter(({ grade }) => ["unlearned", "poor", "mixed"].includes(grade));
  const worst = sortedBy(doubtful, ({ trust }) => trust).slice(0, 4);
  const mention = ({ d, route, name }) => el("li", d === undefined ? link(route, name) : conceptLink(d));
  const unnamed = data.concepts.filter(({ activeRows }) => activeRows).length;
  return card(
    "Which concepts can be believed?",
    named.length > 0 && el("p", `The model looks for ${counted(named.length, "named concept")}.`),
    el("ul.measures.grades", ["reliable", "mixed", "poor", "unlearned", "unchecked"].filter(countOf).map(line)),
    worst.length > 0 && [el("p", "The least reliable:"), el("ul.plain", worst.map(mention))],
    unnamed > 0 && el("p", `It uses ${counted(unnamed, "unnamed pattern")} that it found by itself, which nobody can check or correct.`),
    el("p", link("concepts", "See all concepts")),
  );
}

function promiseCard() {
  const title = TASK.isScore ? "How wide is its interval?" : "What can it settle alone?";
  if (!data.promise) return card(title, el("p", data.usual ? "Too few rows were held out in training to tell." : "A model from an older release cannot tell."));
  const { share, limits, kept, settled, settledAndRight, pooled } = data.promise;
  const promise = [`meant to hold the truth ${percent(share)} of the time`, kept !== null && [", and here it does so ", el("b", { id: "kept" }, percent(kept)), " of the time"], "."];
  if (TASK.isScore) return card(title, el("p", "It reaches ", el("b", { id: "reach" }, estimated(limits[0])), " to each side of the answer."), el("p", "It is ", promise));
  return card(
    title,
    el("p", el("b", { id: "settled" }, outOf(settled, data.rowCount)), " of the rows leave it only one possible answer."),
    bar(settled / data.rowCount),
    data.scored && settled > 0 && el("p", "On those it is right on ", el("b", { id: "settled-right" }, outOf(settledAndRight, settled)), "."),
    settled < data.rowCount && el("p", "The others are for a person: it cannot rule out another answer, or the row is unusual."),
    el("p.quiet", "What it leaves possible is ", promise, pooled > 0 && ` For ${counted(pooled, CLASS, CLASSES)} with few rows, that promise holds only for all of them together.`),
  );
}

function glossary() {
  const instance = data.named > 0 && `, such as “${topicName(data.topics[0])}”`;
  return el("p", { id: "glossary" }, "A ", el("b", "row"), " is one case in the data. A ", el("b", "concept"), " is something about a row that a person could check", instance, ". The model judges the concepts first, and answers from them", data.concepts.length > data.named && " and from patterns that have no name", ".");
}

// `verdict` is the part that the page holds already, so that it shows without this script.
function summaryView(verdict) {
  const errors = TASK.isEstimate ? data.fit && fitCard(data.fit, el("p", link("classes", "See where it is furthest off"))) : data.scored && weakestClassesCard();
  const cards = [errors, promiseCard(), conceptGradesCard(), data.calibration && calibrationCard(data.calibration)];
  const invitation = el("p", link("example/0", "Try it on an example"), ": see why the model answers as it does, and correct what it sees.");
  return el("div", verdict.cloneNode(true), glossary(), invitation, el("div.cards.overview", cards));
}
