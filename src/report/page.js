"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const RANKED_CLASSES = 5;

const bytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const signed = (x) => (x < 0 ? "−" : "+") + Math.abs(x).toFixed(2);
const descending = (values) => [...values.keys()].sort((a, b) => values[b] - values[a]);
const contains = (text, part) => text.toLowerCase().includes(part.trim().toLowerCase());
const classNames = (classes) => classes.map((k) => data.classes[k]).join(", ") || "none";

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function bar(className, share, fillClass = "") {
  const fill = element("i", { className: fillClass });
  fill.style.width = percent(share);
  return element("span", { className }, fill);
}

function drawPicture(frame, row, levels) {
  frame.replaceChildren(element("img", { src: data.photos[row], alt: frame.title }));
  if (!levels?.length) return;
  const [height, width] = data.mapSize;
  const [red, green, blue, opacity] = data.shade;
  const tint = (level) => [red, green, blue, opacity * (1 - level / 255)];
  const canvas = element("canvas", { width, height });
  const pixels = Uint8ClampedArray.from([...levels].flatMap(tint));
  canvas.getContext("2d").putImageData(new ImageData(pixels, width), 0, 0);
  frame.append(canvas);
}

// Eq. 11. θ does not depend on the concepts, so it serves for any values of them.
function decide(sample, values) {
  sample.theta ??= new Float32Array(bytes(sample.relevance).buffer);
  const relevance = (d, k) => sample.theta[d * data.classes.length + k];
  sample.whenOff ??= new Float32Array(bytes(sample.offsets).buffer);
  const contribution = (d, k) => values[d] * relevance(d, k) + (sample.whenOff[d * data.classes.length + k] ?? 0);
  const logits = sample.bias.map((bias, k) => bias + sum(values.map((_, d) => contribution(d, k))));
  const order = descending(logits);
  const odds = logits.map((logit) => Math.exp(logit - logits[order[0]]));
  const total = sum(odds);
  return {
    logits,
    order,
    relevance,
    contribution,
    chosen: data.multilabel ? [...logits.keys()].filter((k) => logits[k] > 0) : [order[0]],
    confidence: logits.map((logit, k) => (data.multilabel ? 1 / (1 + Math.exp(-logit)) : odds[k] / total)),
  };
}

function outcome(sample, decision) {
  if (!sample.truth) return "";
  return String(decision.chosen) === String(sample.truth) ? "right" : "wrong";
}

// The sample on show. `order` stays as it is while the reader flips, so that no line moves away.
let view;

function choose(sample) {
  const own = decide(sample, sample.values);
  const sizes = sample.values.map((_, d) => Math.abs(own.contribution(d, own.order[0])));
  view = { sample, own, corrections: new Map(), explained: null, order: descending(sizes) };
  data.samples.forEach((other) => other.button.setAttribute("aria-pressed", other === sample));
  byId("use-labels").hidden = sample.labels.every((label) => label === null);
  byId("terms").scrollTop = 0;
  showPhoto();
  show();
}

function showPhoto(concept) {
  const { row, id, maps } = view.sample;
  const frame = Object.assign(byId("photo"), { className: "picture", hidden: !data.photos[row] });
  const mapped = maps && concept !== undefined;
  const size = mapped && data.mapSize[0] * data.mapSize[1];
  if (!frame.hidden) drawPicture(frame, row, mapped ? bytes(maps).subarray(concept * size, (concept + 1) * size) : null);
  const name = `Row ${row}${id === null ? "" : `: ${id}`}`;
  byId("row").textContent = maps ? `${name}. Point at a concept to see where it comes from.` : name;
}

function show() {
  const { sample, own, corrections } = view;
  const values = sample.values.map((c, d) => corrections.get(d) ?? c);
  const decision = decide(sample, values);
  const explained = view.explained ?? decision.order[0];
  Object.assign(byId("predicted"), { textContent: classNames(decision.chosen), className: outcome(sample, decision) });
  byId("truth").textContent = [
    sample.truth && `Labelled ${classNames(sample.truth)}.`,
    corrections.size && `Before the corrections: ${classNames(own.chosen)}.`,
  ].filter(Boolean).join(" ");
  byId("reset").disabled = !corrections.size;
  const ranked = new Set([...decision.order.slice(0, RANKED_CLASSES), ...(sample.truth ?? []), explained]);
  byId("ranking").replaceChildren(...[...ranked].map((k) => classLine(k, decision.confidence[k], k === explained)));
  showTerms(values, decision, explained);
}

function classLine(k, confidence, isExplained) {
  const onclick = () => {
    view.explained = k;
    show();
  };
  return element(
    "button",
    { className: "measure", title: "Explain this one", ariaPressed: isExplained, onclick },
    element("span", {}, data.classes[k]),
    bar("track", confidence),
    element("b", {}, percent(confidence)),
  );
}

function showTerms(values, decision, k) {
  const terms = values.map((_, d) => decision.contribution(d, k));
  const sizes = terms.map(Math.abs);
  const largest = Math.max(...sizes) || 1;
  const bias = view.sample.bias[k] ? `, with a bias of ${signed(view.sample.bias[k])}` : "";
  const share = percent(sum(sizes.slice(0, data.named)) / (sum(sizes) || 1));
  const logit = element("b", { id: "logit" }, decision.logits[k].toFixed(3));
  byId("sum").replaceChildren(`The logit of ${data.classes[k]} is `, logit, `${bias}. Named concepts carry ${share}.`);

  const line = (d) => {
    const kind = d < data.named ? "" : "unsupervised";
    return element(
      "div",
      { className: `term ${kind} ${view.corrections.has(d) ? "changed" : ""}`, onpointerenter: () => showPhoto(d) },
      ...[data.concepts[d], values[d].toFixed(2).replace(/^-0.00/, "0.00").replace("-", "−"), signed(decision.relevance(d, k)), signed(terms[d])].map((text) => element("span", {}, text)),
      bar("signed", sizes[d] / largest / 2, terms[d] < 0 ? "against" : ""),
      d < data.named ? flipButton(d) : "",
    );
  };
  const found = view.order.filter((d) => contains(data.concepts[d], byId("find-term").value));
  byId("terms").replaceChildren(...found.map(line));
}

function flipButton(d) {
  const id = `flip-${d}`;
  const onclick = () => {
    if (!view.corrections.delete(d)) view.corrections.set(d, view.sample.values[d] < 0.5 ? 1 : 0);
    show();
    byId(id).focus({ preventScroll: true });
  };
  const action = view.corrections.has(d) ? "undo" : "flip";
  return element("button", { id, onclick, ariaLabel: `${action} ${data.concepts[d]}` }, action);
}

for (const sample of data.samples) {
  const className = outcome(sample, decide(sample, sample.values));
  const mark = { right: "✓ ", wrong: "✗ " }[className] ?? "";
  sample.button = element("button", { className, title: className, onclick: () => choose(sample) }, `${mark}row ${sample.row}`);
  byId("picker").append(sample.button);
}
byId("find-term").oninput = show;
byId("terms").onpointerleave = () => showPhoto();
byId("reset").onclick = () => {
  view.corrections.clear();
  show();
};
byId("use-labels").onclick = () => {
  view.sample.labels.forEach((label, d) => label !== null && view.corrections.set(d, label));
  show();
};
for (const input of document.querySelectorAll("[data-filters]")) {
  const cards = byId(input.dataset.filters).querySelectorAll("article");
  input.oninput = () => cards.forEach((card) => (card.hidden = !contains(card.textContent, input.value)));
}
for (const frame of document.querySelectorAll("[data-row]")) {
  drawPicture(frame, frame.dataset.row, bytes(frame.dataset.map));
}
choose(data.samples[0]);
