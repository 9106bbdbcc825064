// Searching by name, and long lists that show a part at a time.

const PAGE_LENGTH = 50;

// Letter case, accents and punctuation do not count, so "blue jay" finds "073.Blue_Jay".
function folded(text) {
  return text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").split(/[\s\p{P}]+/u).filter(Boolean);
}

// The items whose names have every word of the query. Those in which each starts a word come first.
function matching(query, items, nameOf) {
  const words = folded(query);
  if (!words.length) return items;
  const [starts, inside] = [[], []];
  for (const item of items) {
    const parts = folded(nameOf(item));
    if (words.every((word) => parts.some((part) => part.startsWith(word)))) starts.push(item);
    else if (words.every((word) => parts.join("").includes(word))) inside.push(item);
  }
  return [...starts, ...inside];
}

const searchBox = (oninput) => el("input", { type: "search", oninput, autocomplete: "off" });

// `orders` maps what the menu says to the key that sorts the items; the first is the default.
function searchableList({ items, one, many, nameOf, orders, lineOf }) {
  let [order, limit] = [Object.keys(orders)[0], PAGE_LENGTH];
  const [status, list] = [el("p.quiet", { role: "status" }), el("ul.lines.card")];
  const input = searchBox(() => restart());
  const menu = select(Object.keys(orders).map((text) => [text, text]), (text) => {
    order = text;
    restart();
  });
  const more = button(showMore, "Show more");

  function restart() {
    limit = PAGE_LENGTH;
    show();
  }

  function showMore() {
    limit += PAGE_LENGTH;
    show();
    list.children[limit - PAGE_LENGTH].querySelector("a").focus();
  }

  function show() {
    const found = matching(input.value, sortedBy(items, orders[order]), nameOf);
    const part = found.length > limit ? `The first ${limit} of ` : "";
    fill(status, found.length ? `${part}${counted(found.length, one, many)}.` : `No ${one} has “${input.value}” in its name.`);
    fill(list, found.slice(0, limit).map(lineOf)).hidden = !found.length;
    more.hidden = found.length <= limit;
  }

  show();
  return [el("div.controls", labelled(`Find a ${one}`, input), labelled("Order", menu)), status, list, more];
}
