// What differs between kinds of task when a reader corrects an example, and the words for each.

const TASK = {
  classes: {
    one: "class",
    // Classes compete, so an answer is one of them, and is explained against a rival.
    hasRivals: true,
    ranked: 5,
    probabilities(logits, order) {
      const odds = logits.map((logit) => Math.exp(logit - logits[order[0]]));
      const total = sum(order.map((k) => odds[k]));
      return odds.map((own) => own / total);
    },
    chosen: (_, order) => [order[0]],
  },
  labels: {
    one: "label",
    hasRivals: false,
    ranked: 8,
    probabilities: (logits) => logits.map((logit) => 1 / (1 + Math.exp(-logit))),
    chosen: (logits, order) => order.filter((k) => logits[k] > 0),
  },
}[data.task];
