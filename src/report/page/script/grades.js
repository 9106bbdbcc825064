// How far a concept can be believed, in a word.

// With fewer rows that have the concept, or that lack it, a grade would be luck.
const FEWEST_TO_GRADE = 10;

// From worst to best, and then those that cannot be judged.
const GRADES = {
  unlearned: { tone: "bad", text: "not learned", meaning: "The model tells it little better than chance. Do not read its name as a reason." },
  poor: { tone: "bad", text: "unreliable", meaning: "The model misses it more often than not, or is wrong more often than not when it sees it." },
  mixed: { tone: "unsure", text: "mixed", meaning: "It is often recognised, but check it before you rely on it." },
  reliable: { tone: "good", text: "reliable", meaning: "The model finds it at least four times in five, and is right as often when it sees it." },
  unchecked: { tone: "plain", text: "not checked", meaning: "Too few rows are known to have it, or to lack it, to tell." },
  unnamed: { tone: "plain", text: "unnamed", meaning: "The model found this pattern by itself. Nobody has said what it means, so it cannot be checked or corrected." },
};

// The lower of the share of its rows on which it is found, and the share of its sightings that are right.
function reliability({ found, missed, falseAlarms }) {
  return found / (found + Math.max(missed, falseAlarms) || 1);
}

function gradeOf(d) {
  const { unlearned, counts } = data.concepts[d];
  if (!isNamed(d)) return "unnamed";
  if (unlearned) return "unlearned";
  const { found, missed, falseAlarms, absent } = counts;
  if (Math.min(found + missed, falseAlarms + absent) < FEWEST_TO_GRADE) return "unchecked";
  const share = reliability(counts);
  if (share < 0.5) return "poor";
  // A concept that nearly every row has would look reliable if the model always saw it.
  return share >= 0.8 && absent >= falseAlarms ? "reliable" : "mixed";
}

const gradeBadge = (grade) => badge(GRADES[grade].tone, GRADES[grade].text);

// The lowest is the least to be believed.
function trustRank(d) {
  const place = Object.keys(GRADES).indexOf(gradeOf(d));
  return 2 * place + (isNamed(d) ? reliability(data.concepts[d].counts) : 0);
}
