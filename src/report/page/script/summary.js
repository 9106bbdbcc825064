// The first view: under the verdict, where the model is weak and what can be believed.

const WEAKEST_SHOWN = 6;

function leastSureAnswer() {
  if (data.leastSure === null) return null;
  const { hits, predicted } = data.classes[data.leastSure];
  return el("p", "Its least reliable answer is ", classLink(data.leastSure), ", which is right on ", el("b", { id: "least-sure" }, outOf(hits, predicted)), ".");
}

function weakestClassesCard() {
  const checked = range(data.classes.length).filter((k) => data.classes[k].actual > 0);
  const weakest = sortedBy(checked, (k) => data.classes[k].recall).slice(0, WEAKEST_SHOWN);
  const line = (k) => measure(classLink(k), data.classes[k].recall, outOf(data.classes[k].hits, data.classes[k].actual));
  const part = weakest.length < checked.length ? `These are the ${weakest.length} weakest.` : "The weakest is first.";
  const unchecked = data.classes.length - checked.length;
  return card(
    "Where does it go wrong?",
    el("p", `The rows of each ${CLASS} that the model recognises. ${part}`),
    el("ul.measures.stacked", weakest.map(line)),
    leastSureAnswer(),
    unchecked > 0 && el("p", badge("unsure", `${counted(unchecked, CLASS, CLASSES)} not checked`), " for want of rows."),
    el("p", link("classes", `See all ${CLASSES}`)),
  );
}

function conceptGradesCard() {
  const named = range(data.named);
  const grades = named.map(gradeOf);
  const countOf = (grade) => grades.filter((other) => other === grade).length;
  const line = (grade) => measure(gradeBadge(grade), countOf(grade) / named.length, whole(countOf(grade)));
  const doubtful = named.filter((d) => ["unlearned", "poor", "mixed"].includes(grades[d]));
  const worst = sortedBy(doubtful, trustRank).slice(0, 4);
  const unnamed = data.concepts.length - data.named;
  return card(
    "Which concepts can be believed?",
    named.length > 0 && el("p", `The model looks for ${counted(named.length, "named concept")}, and answers from what it sees.`),
    el("ul.measures.grades", ["reliable", "mixed", "poor", "unlearned", "unchecked"].filter(countOf).map(line)),
    worst.length > 0 && [el("p", "The least reliable:"), el("ul.plain", worst.map((d) => el("li", conceptLink(d))))],
    unnamed > 0 && el("p", `It uses ${counted(unnamed, "unnamed pattern")} that it found by itself, which nobody can check or correct.`),
    el("p", link("concepts", "See all concepts")),
  );
}

// `verdict` is the part that the page holds already, so that it shows without this script.
function summaryView(verdict) {
  const cards = [data.scored && weakestClassesCard(), conceptGradesCard(), data.calibration && calibrationCard(data.calibration)];
  const invitation = el("p", link("example/0", "Try it on an example"), ": see why the model answers as it does, and correct what it sees.");
  return el("div", verdict.cloneNode(true), invitation, el("div.cards", cards));
}
