// How far a concept can be believed, in a word.

// From worst to best, and then those that cannot be judged.
const GRADES = {
  unlearned: { tone: "bad", text: "not learned", meaning: "The model tells it little better than chance. Do not read its name as a reason." },
  poor: { tone: "bad", text: "unreliable", meaning: "The model misses it more often than not, or is wrong more often than not when it sees it." },
  mixed: { tone: "unsure", text: "mixed", meaning: "It is often recognised, but check it before you rely on it." },
  reliable: { tone: "good", text: "reliable", meaning: "The model finds it at least four times in five, and is right as often when it sees it." },
  unchecked: { tone: "plain", text: "not checked", meaning: "Too few rows are known to have it, or to lack it, to tell." },
  unnamed: { tone: "plain", text: "unnamed", meaning: "The model found this pattern by itself. Nobody has said what it means, so it cannot be checked or corrected." },
};

const gradeBadge = (grade) => badge(GRADES[grade].tone, GRADES[grade].text);

// The lowest is the least to be believed.
const trustRank = (d) => data.concepts[d].trust;
