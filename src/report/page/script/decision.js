// The model's arithmetic for one example. A logit is linear in the concepts' values, and the weights
// do not depend on those values, so the page can work out what any change to them would give.

// Each concept's mean over the training rows. An older model lacks them, and counts from 0.
const USUAL = data.usual ? unpack(Float32Array, data.usual) : new Float32Array(data.concepts.length);
const PATTERNS = range(data.concepts.length).slice(data.named);
// How far each pattern moves with each named concept in a what-if.
const CARRIED = data.whatIf?.carried && unpackWeights(data.whatIf.carried, PATTERNS.length);

// A number for each output: that of the one explained, less that of any rival.
const leadOf = (numbers, { explained, rival }) => numbers[explained] - (rival === null ? 0 : numbers[rival]);

class Decision {
  // The reader's values for named concepts, from 0 to 1.
  edits = new Map();
  isWhatIf = false;

  constructor(example) {
    this.example = example;
    for (const key of ["logits", "labels", "residual", "chances"]) this[key] = unpack(Float32Array, example[key]);
    this.seen = unpack(Float32Array, example.values);
    this.hasLabels = this.labels.some((label) => !Number.isNaN(label));
    // The outputs whose weights the page holds: all of them, unless the model is very large.
    this.followed = example.followed ?? range(this.logits.length);
    this.isPartial = this.followed.length < this.logits.length;
    this.places = new Map(this.followed.map((k, place) => [k, place]));
    this.weight = unpackWeights(example.relevance, this.followed.length);
    this.update();
    this.own = this.answer;
  }

  // Call it after a change to `edits` or `isWhatIf`.
  update() {
    this.values = this.editedValues();
    // Once something is changed, nothing is known of the outputs whose weights are not held.
    const logits = Array.from(this.logits, (logit, k) => (this.edits.size && !this.places.has(k) ? -Infinity : logit));
    for (const [d, value] of this.values.entries()) {
      if (value === this.seen[d]) continue;
      for (const [k, place] of this.places) logits[k] += (value - this.seen[d]) * this.weight(d, place);
    }
    this.answer = { logits, ...TASK.answer(logits) };
  }

  editedValues() {
    const values = Array.from(this.seen, (value, d) => this.edits.get(d) ?? value);
    // The values of a category that are not given share what the others leave of 1.
    for (const { members } of data.topics.filter((topic) => topic.attribute && this.isAnswered(topic))) {
      const free = members.filter((d) => !this.edits.has(d));
      const left = Math.max(0, 1 - sum(members.map((d) => this.edits.get(d) ?? 0)));
      const total = sum(free.map((d) => this.seen[d]));
      for (const d of free) values[d] *= left / total;
    }
    const moved = this.isWhatIf && CARRIED ? range(data.named).filter((d) => values[d] !== this.seen[d]) : [];
    for (const d of moved) {
      for (const pattern of PATTERNS) values[pattern] += (values[d] - this.seen[d]) * CARRIED(d, pattern - data.named);
    }
    return values;
  }

  isAnswered({ members }) {
    return members.some((d) => this.edits.has(d));
  }

  // What some concepts add to a lead by being at their values, and not at their usual ones.
  effect(concepts, { explained, rival }) {
    const weight = (d, k) => (k === null ? 0 : this.weight(d, this.places.get(k)));
    return sum(concepts.map((d) => (this.values[d] - USUAL[d]) * (weight(d, explained) - weight(d, rival))));
  }

  // The open topic whose answer would tell most, as `engine ask` finds it; null if there is none.
  nextTopic() {
    if (!this.edits.size || this.example.question === null) return data.topics[this.example.question] ?? null;
    let [best, most, start] = [null, -Infinity, 0];
    for (const topic of data.topics) {
      const chances = this.chances.subarray(start, start + topic.answers.length);
      start += chances.length;
      const gain = this.isAnswered(topic) ? -Infinity : this.gain(topic, chances);
      if (gain > most) [best, most] = [topic, gain];
    }
    return best;
  }

  gain({ members, answers }, chances) {
    const added = (pairs, place) => sum(pairs.map(([d, value]) => value * this.weight(d, place)));
    const now = members.map((d) => [d, this.values[d]]);
    const without = this.followed.map((k, place) => this.answer.logits[k] - added(now, place));
    const cases = answers.flatMap((pairs, at) => (chances[at] > 0 ? [[chances[at], without.map((logit, place) => logit + added(pairs, place))]] : []));
    return cases.length ? TASK.information(cases) : 0;
  }
}

// Whether the row has class `k`: true, false, or null where that is not known.
function hasClass({ truth, unknown }, k) {
  return truth === null || unknown.includes(k) ? null : truth.includes(k);
}
