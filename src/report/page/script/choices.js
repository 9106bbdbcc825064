// What the model sees of a topic, and what the record says. A topic is a concept, or a group of them.

// A measure differs from the record from this share of its scale.
const MEASURE_SLACK = 1 / 8;

const isOn = (value) => value > 0.5;
const strongestOf = (members, values) => members[largestAt(members.map((d) => values[d]))];
const knownOf = ({ labels }, { members }) => members.filter((d) => !Number.isNaN(labels[d]));

// The members that the model takes the row to have.
function seenOn({ seen }, { members, attribute }) {
  return attribute ? [strongestOf(members, seen)] : members.filter((d) => isOn(seen[d]));
}

function differs(decision, topic) {
  const [{ seen, labels }, on] = [decision, seenOn(decision, topic)];
  const isFar = (d) => Math.abs(seen[d] - labels[d]) > (scaleOf(d).steps ? 0.5 / spanOf(d) : MEASURE_SLACK);
  return knownOf(decision, topic).some((d) => (scaleOf(d) ? isFar(d) : isOn(labels[d]) !== on.includes(d)));
}

// Its effect comes from how it compares with the usual, and not from its being over one half.
function seenAlone(d, value) {
  const [own, usual] = [value, USUAL[d]].map((x) => (scaleOf(d) ? rated(d, outward(d, x)) : presence(x)));
  const comparison = own === usual ? ", as usual" : `, ${value > USUAL[d] ? "above" : "below"} the usual ${usual}`;
  return [own, data.usual && el("span.quiet", comparison)];
}

function seenByModel(decision, topic) {
  const [{ seen }, { members }, on] = [decision, topic, seenOn(decision, topic)];
  if (members.length === 1) return seenAlone(members[0], seen[members[0]]);
  const mention = (d) => [conceptLink(d, memberName(d)), ` (${presence(seen[d])})`];
  return on.length ? joined(sortedBy(on, (d) => -seen[d]).map(mention)) : ["none clearly; nearest is ", mention(strongestOf(members, seen))];
}

function onRecord(decision, topic) {
  const [{ labels }, { members }, known] = [decision, topic, knownOf(decision, topic)];
  if (!known.length) return "unknown";
  if (scaleOf(known[0])) return ratedExactly(outward(known[0], labels[known[0]]));
  // A label may be a share, such as the part of the raters who saw the concept.
  const share = (d) => (labels[d] % 1 ? ` (${percent(labels[d])})` : "");
  const on = known.filter((d) => isOn(labels[d]));
  if (members.length === 1) return [on.length ? "yes" : "no", share(members[0])];
  if (!on.length) return known.length < members.length ? "none of those known" : "none";
  return joined(on.map((d) => [conceptLink(d, memberName(d)), share(d)]));
}

// `valueFor` gives each member's new value, or NaN to keep the model's own.
function setMembers({ edits }, members, valueFor) {
  for (const d of members) {
    if (Number.isNaN(valueFor(d))) edits.delete(d);
    else edits.set(d, valueFor(d));
  }
}
