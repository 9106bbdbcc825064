// The page's data, and the few ways in which elements are made.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const range = (length) => [...Array(length).keys()];
const sortedBy = (items, key) => [...items].sort((a, b) => key(a) - key(b));
const isShown = (child) => child !== null && child !== undefined && child !== false;

// Decodes base 64 into a typed array. Text that is absent gives an empty one.
function unpack(Type, base64) {
  const text = atob(base64 ?? "");
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Type(bytes.buffer);
}

// A table of 16-bit weights with `width` columns, as a function of row and column.
function unpackWeights({ scales, steps }, width) {
  const [ofRows, all] = [unpack(Float32Array, scales), unpack(Int16Array, steps)];
  return (row, column) => ofRows[row] * all[row * width + column];
}

// Strings among the children become text, never markup, so users' names cannot change the page.
function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isShown));
  return node;
}

function assign(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (isShown(value)) node.setAttribute(name, value);
  }
  return node;
}

// `el("p.quiet", {id: "x"}, "text")`. The classes and the attributes may be left out.
function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (rest[0]?.constructor === Object) assign(node, rest.shift());
  return fill(node, rest);
}

const link = (route, ...children) => el("a", { href: `#${route}` }, children);
const button = (onclick, ...children) => el("button", { type: "button", onclick }, children);
const labelled = (text, control) => el("label", el("span", text), control);
const card = (title, ...children) => el("section.card", el("h3", title), children);
const joined = (items, separator = ", ") => items.flatMap((item, i) => (i ? [separator, item] : [item]));

// `options` are [value, text] pairs.
function select(options, onchange) {
  const node = el("select", options.map(([value, text]) => el("option", { value }, text)));
  node.onchange = () => onchange(node.value);
  return node;
}

// Bars only repeat the figure beside them, so screen readers skip them.
function bar(share) {
  return el("span.bar", { "aria-hidden": "true" }, el("i", { style: `width:${100 * share}%` }));
}

// It grows to the right for a positive share, and to the left for a negative one.
function signedBar(share) {
  const fillOfBar = el(share < 0 ? "i.against" : "i", { style: `width:${50 * Math.abs(share)}%` });
  return el("span.bar.signed", { "aria-hidden": "true" }, fillOfBar);
}

// A name, a bar and a figure on one line.
const measure = (name, share, figure) => el("li.measure", el("span.name", name), bar(share), el("b", figure));

function table(caption, headings, rows) {
  return el(
    "table",
    el("caption", caption),
    el("thead", el("tr", headings.map((heading) => el("th", { scope: "col" }, heading)))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))))),
  );
}
