// The arithmetic that differs between kinds of task, as the engine has it, for a row that a reader changes.

const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const largestAt = (numbers) => numbers.reduce((best, x, place) => (x > numbers[best] ? place : best), 0);
const entropy = (shares) => -sum(shares.map((p) => (p > 1e-8 ? p * Math.log(p) : 0)));

function softmax(logits) {
  const top = logits[largestAt(logits)];
  const odds = logits.map((logit) => Math.exp(logit - top));
  const total = sum(odds);
  return odds.map((own) => own / total);
}

// Each case is its chance and its logits, which `sharesOf` turns into probabilities.
function mutualInformation(cases, sharesOf) {
  const all = cases.map(([chance, logits]) => [chance, sharesOf(logits)]);
  const mean = all[0][1].map((_, k) => sum(all.map(([chance, shares]) => chance * shares[k])));
  return entropy(mean) - sum(all.map(([chance, shares]) => chance * entropy(shares)));
}

function possibleClasses({ probabilities, chosen }, limits) {
  return range(limits.length).filter((k) => k === chosen[0] || -Math.log(probabilities[k]) <= limits[k]);
}

function gradeShares([logit]) {
  const above = [1, ...data.task.grades.cuts.map((cut) => sigmoid(logit - cut)), 0];
  return above.slice(1).map((next, k) => above[k] - next);
}

const oneOf = (probabilities) => ({ probabilities, chosen: [largestAt(probabilities)] });

// `answer` takes the logits, of which one that is not known is −∞. `possible` gives the classes that
// remain possible, the labels that may be either on or off, or the ends of an interval.
const TASK = {
  classes: {
    one: "class",
    // Classes compete, so an answer is one of them, and is explained against a rival.
    hasRivals: true,
    ranked: 5,
    answer: (logits) => oneOf(softmax(logits)),
    possible: possibleClasses,
    settles: (possible) => possible.length === 1,
    information: (cases) => mutualInformation(cases, softmax),
  },
  labels: {
    one: "label",
    isSeveral: true,
    ranked: 8,
    answer: (logits) => ({ probabilities: logits.map(sigmoid), chosen: range(logits.length).filter((k) => logits[k] > 0) }),
    possible({ logits }, limits) {
      const otherSide = (k) => (logits[k] > 0 ? 0 : 1);
      return range(logits.length).filter((k) => -Math.log(sigmoid(-Math.abs(logits[k]))) <= limits[2 * k + otherSide(k)]);
    },
    settles: (open) => open.length === 0,
    information: (cases) => sum(cases[0][1].map((_, k) => mutualInformation(cases, (logits) => [sigmoid(logits[k]), sigmoid(-logits[k])]))),
  },
  grades: {
    one: "grade",
    isEstimate: true,
    ranked: 12,
    answer(logits) {
      const probabilities = gradeShares(logits);
      return { ...oneOf(probabilities), estimate: sum(probabilities.map((p, k) => p * data.task.grades.numbers[k])) };
    },
    possible(answer, limits) {
      const alone = possibleClasses(answer, limits);
      return range(alone.at(-1) + 1).slice(alone[0]);
    },
    settles: (possible) => possible.length === 1,
    information: (cases) => mutualInformation(cases, gradeShares),
  },
  scores: {
    one: "score",
    isEstimate: true,
    isScore: true,
    answer: ([estimate]) => ({ probabilities: [], chosen: [], estimate }),
    possible: ({ estimate }, [reach]) => [estimate - reach, estimate + reach],
    information(cases) {
      const centre = sum(cases.map(([chance, [score]]) => chance * score));
      return sum(cases.map(([chance, [score]]) => chance * (score - centre) ** 2));
    },
  },
}[data.kind];
