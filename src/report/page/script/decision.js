// The model's arithmetic for one example. A logit is linear in the concepts' values, and the weights
// do not depend on those values, so the page can work out what any correction would give.

class Decision {
  constructor(example) {
    Object.assign(this, { example, corrections: new Map() });
    for (const key of ["logits", "values", "labels", "bias", "residual"]) this[key] = unpack(Float32Array, example[key]);
    // The classes whose weights the page holds: all of them, unless the model is very large.
    this.classes = example.classes ?? range(data.classes.length);
    const place = new Map(this.classes.map((k, index) => [k, index]));
    const reader = (packed) => {
      if (!packed) return () => 0;
      const [scales, steps] = [unpack(Float32Array, packed.scales), unpack(Int16Array, packed.steps)];
      return (d, k) => scales[d] * steps[d * place.size + place.get(k)];
    };
    this.relevance = reader(example.relevance);
    this.offset = reader(example.offsets);
  }

  get isPartial() {
    return this.classes.length < data.classes.length;
  }

  value(d) {
    return this.corrections.get(d) ?? this.values[d];
  }

  // What a concept adds to class `k`, less what it adds to `rival`, if there is one.
  contribution(d, k, rival = null) {
    const own = this.value(d) * this.relevance(d, k) + this.offset(d, k);
    return rival === null ? own : own - this.contribution(d, rival);
  }

  // The logits, the probabilities, the classes from likeliest to least likely, and those chosen.
  answer(corrections = this.corrections) {
    const logits = Array.from(this.logits);
    for (const [d, value] of corrections) {
      for (const k of this.classes) logits[k] += (value - this.values[d]) * this.relevance(d, k);
    }
    // Once something is corrected, nothing is known of the classes whose weights are not held.
    const known = corrections.size ? this.classes : range(logits.length);
    const order = sortedBy(known, (k) => -logits[k]);
    const [probabilities, chosen] = [TASK.probabilities(logits, order), TASK.chosen(logits, order)];
    return { logits, probabilities, order: order.filter((k) => this.classes.includes(k)), chosen };
  }
}

// Whether the row has class `k`: true, false, or null where that is not known.
function hasClass({ truth, unknown }, k) {
  return truth === null || unknown.includes(k) ? null : truth.includes(k);
}
