// How figures and names are put for a reader who knows the subject, and not the method.

const [CLASS, CLASSES] = [TASK.one, data.task];
// Concept labels that another model made are never called the truth.
const RECORDED = data.labelledBy ? "Model-labelled" : "Recorded";
const RECORD = data.labelledBy ? `the labels from the model ${data.labelledBy}` : "the recorded values";
const POINTS = "Points measure evidence: one point multiplies the odds by 2.7, and three points by 20.";

const whole = (number) => Math.round(number).toLocaleString("en");
const counted = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const signed = (x) => (x <= -0.005 ? "−" : "+") + Math.abs(x).toFixed(2);
const precise = (x) => String(Number(x.toPrecision(6))).replace(/^-/, "−");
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

const readable = (name) => name.replaceAll("::", ": ").replaceAll("_", " ").trim() || "(no name)";
const isNamed = (concept) => concept < data.named;
const gradeOf = (concept) => data.concepts[concept].grade;
const isUnlearned = (concept) => gradeOf(concept) === "unlearned";
const className = (k) => readable(data.classes[k].name);
const classLink = (k) => link(`class/${k}`, className(k));
const classNames = (classes) => classes.map(className).join(", ") || "none";

function conceptName(d) {
  return isNamed(d) ? readable(data.concepts[d].name) : `Unnamed pattern ${d - data.named}`;
}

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
