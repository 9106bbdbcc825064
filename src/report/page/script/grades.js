// How far a concept can be believed, in a word.

// From worst to best, and then those that cannot be judged.
const GRADES = {
  unlearned: { tone: "bad", text: "not learned", meaning: "The model tells it little better than chance. Do not read its name as a reason." },
  poor: { tone: "bad", text: "unreliable", meaning: "The model misses it more often than not, or is wrong more often than not when it sees it.", rated: "The model rates it hardly better than always answering its average would.", attribute: "The model does no better than always giving its commonest value, or misses most of its values." },
  mixed: { tone: "unsure", text: "mixed", meaning: "It is often recognised, but check it before you rely on it.", rated: "The model rates it better than always answering its average would, but check it before you rely on it." },
  reliable: { tone: "good", text: "reliable", meaning: "The model finds it at least four times in five, and is right as often when it sees it.", rated: "The model’s error is at most 60% of that of always answering its average.", attribute: "The model finds its values about four times in five or more, and is right as often." },
  unchecked: { tone: "plain", text: "not checked", meaning: "Too few rows are known to have it, or to lack it, to tell.", rated: "Too few rows have a value for it, or all have the same.", attribute: "Too few rows are known to differ in it, to tell." },
  unnamed: { tone: "plain", text: "unnamed", meaning: "The model found this pattern by itself. Nobody has said what it means, so it cannot be checked or corrected." },
};

const gradeBadge = (grade) => badge(GRADES[grade].tone, GRADES[grade].text);

// What is judged as one: a concept, or all the values of a category. The lowest `trust` is the least to be believed.
const JUDGED = [
  ...data.topics.flatMap((topic, t) => (topic.attribute ? [{ ...topic.attribute, name: topicName(topic), route: `category/${t}`, topic }] : topic.members.map(judgedConcept))),
  ...range(data.concepts.length).slice(data.named).map(judgedConcept),
];

function judgedConcept(d) {
  return { grade: gradeOf(d), trust: data.concepts[d].trust, name: conceptName(d), route: `concept/${d}`, d };
}

function gradeMeaning({ grade, d, topic }) {
  const { meaning, rated, attribute } = GRADES[grade];
  return (topic ? attribute : scaleOf(d) && rated) ?? meaning;
}
