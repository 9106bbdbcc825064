// How figures and names are put for a reader who knows the subject, and not the method.

const [CLASS, CLASSES] = [TASK.one, data.kind];
// Concept labels that another model made are never called the truth.
const RECORDED = data.labelledBy ? "Model-labelled" : "Recorded";
const RECORD = data.labelledBy ? `the labels from the model ${data.labelledBy}` : "the recorded values";
const POINTS = TASK.isScore
  ? "Effects are in the score’s own units."
  : `Points are log-odds: one point multiplies the odds${TASK.isEstimate ? " of a higher grade" : ""} by 2.7, and three points by 20.`;
const IN_POINTS = TASK.isScore ? "" : " points";

const whole = (number) => Math.round(number).toLocaleString("en");
const counted = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const precise = (x) => String(Number(x.toPrecision(7))).replace(/^-/, "−");

// With the decimals that give `size` three digits, or `fewer` less.
function beside(size, x, fewer = 0) {
  const digits = Math.min(20, Math.max(0, 2 - fewer - Math.floor(Math.log10(size))));
  const text = Math.abs(x).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return x < 0 && /[1-9]/.test(text) ? `−${text}` : text;
}

// A score, or an expected grade.
const estimated = (x) => beside(data.task.score?.spread ?? (data.task.grades.numbers.at(-1) - data.task.grades.numbers[0]) / 4, x);
const signed = (x) => beside(data.task.score?.spread ?? 1, x).replace(/^(?!−)/, "+");
const percent = (share) => `${Math.round(100 * share)}%`;

// A few mistakes among many rows must not round away to "100%".
function outOf(part, all) {
  const isNearlyAll = part > 0.995 * all && part < all;
  const share = isNearlyAll ? `${Math.floor((1000 * part) / all) / 10}%` : percent(part / all);
  return `${whole(part)} of ${whole(all)} (${share})`;
}

// A model is never certain, so rounding must not make it seem so.
function chance(probability) {
  if (probability > 0.995) return "over 99%";
  return probability < 0.005 ? "under 1%" : percent(probability);
}

// Some models give a concept a value a little outside 0 to 1.
const presence = (value) => percent(Math.min(1, Math.max(0, value)));

const scaleOf = (d) => data.concepts[d].scale;
const spanOf = (d) => scaleOf(d).high - scaleOf(d).low;
const scaleText = (d) => `${precise(scaleOf(d).low)} to ${precise(scaleOf(d).high)}`;
// Inside the model, a graded concept runs from 0 to 1.
const outward = (d, value) => scaleOf(d).low + value * spanOf(d);
const inward = (d, value) => (value - scaleOf(d).low) / spanOf(d);
const rated = (d, value) => beside(spanOf(d), value, 1);
const ratedExactly = (value) => precise(Number(value.toPrecision(5)));

const readable = (name) => name.replaceAll("::", ": ").replaceAll("_", " ").trim() || "(no name)";
const isNamed = (concept) => concept < data.named;
const gradeOf = (concept) => data.concepts[concept].grade;
const isUnlearned = (concept) => gradeOf(concept) === "unlearned";
const className = (k) => readable(data.classNames[k]);
// Grades are judged together, by how far off they are, so none has a view of its own.
const classLink = (k) => (TASK.isEstimate ? className(k) : link(`class/${k}`, className(k)));
const classNames = (classes) => classes.map(className).join(", ") || "none";

function conceptName(d) {
  return isNamed(d) ? readable(data.concepts[d].name) : `Unnamed pattern ${d - data.named}`;
}

const topicName = ({ name, members }) => (name === undefined ? conceptName(members[0]) : readable(name));
const memberName = (d) => readable(data.concepts[d].name.split("::").slice(1).join("::"));
const goesWith = (d) => (data.concepts[d].description?.length ? `Goes with: ${data.concepts[d].description.join("; ")}` : null);

// A tone has a sign as well as a colour, and the text says the same again.
function badge(tone, text) {
  const sign = { good: "✓", bad: "✗", unsure: "!", plain: "?" }[tone];
  return el(`span.badge.${tone}`, el("span", { "aria-hidden": "true" }, `${sign} `), text);
}

// Every mention of a concept goes through one of these two, so that an unlearned one is always marked.
function conceptLink(d, text = conceptName(d)) {
  const mark = isUnlearned(d) && [" ", badge("bad", "not learned")];
  return el("span.concept", link(`concept/${d}`, text), mark);
}

function conceptText(d, text = conceptName(d)) {
  return isUnlearned(d) ? `${text} (not learned)` : text;
}
