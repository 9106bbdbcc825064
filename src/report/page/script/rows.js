// A row as the reader knows it: its photograph, its text or its values.

const MAP_CAVEAT =
  "The bright area is what the model drew on, and the ring is its peak. It need not be the part that the name " +
  "says: in a test on photographs of birds, the peak found the named part only 38% of the time.";
// The ring marks the peak, so the shade can be light enough to leave the photograph legible.
const MAP_SHADING = 0.75;
const OFTEN_BLANK = 0.25;
const UNUSUAL_ROW = "This row has a value unlike any that the model was trained on, so its confidence means little here.";

function rowName(row) {
  const { id } = data.rows[row];
  return id === undefined ? `Row ${row}` : `Row ${row}: ${id}`;
}

// `levels` is a concept's map, from 0 where it is weak to 255 at its peak. It may be empty.
function picture(row, levels = []) {
  const image = el("img", { src: data.rows[row].photo, alt: rowName(row) });
  if (!levels.length) return el("div.picture", image);
  const [height, width] = data.mapSize;
  const [red, green, blue, opacity] = data.shade;
  const canvas = el("canvas", { width, height, "aria-hidden": "true" });
  const pixels = [...levels].flatMap((level) => [red, green, blue, MAP_SHADING * opacity * (1 - level / 255)]);
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), width), 0, 0);

  const peak = levels.indexOf(Math.max(...levels));
  // A flat map has no peak to point at.
  if (!levels[peak]) return el("div.picture", image);
  const [x, y] = [((peak % width) + 0.5) / width, (Math.floor(peak / width) + 0.5) / height];
  const third = (words, share) => words[Math.floor(3 * share)];
  image.alt += `. The peak is at the ${third(["top", "middle", "bottom"], y)} ${third(["left", "centre", "right"], x)}.`;
  return el("div.picture", image, canvas, el("span.ring", { style: `left:${100 * x}%;top:${100 * y}%` }));
}

const cellText = (cell) => (typeof cell === "number" ? precise(cell) : (cell ?? "blank"));

// In a column that is often blank, having any value at all can be the reason.
function averageOf(column, cell) {
  const { mean, blanks } = data.columns[column];
  const average = mean !== null && cell !== null && `average ${precise(Math.abs(mean) < 1000 ? Number(mean.toPrecision(3)) : Math.round(mean))}`;
  const gaps = (cell === null ? blanks > 0 : blanks >= OFTEN_BLANK) && `${cell === null ? "as" : "blank"} in ${chance(blanks)} of rows`;
  return (average || gaps) && [" ", el("span.quiet.average", `(${[average, gaps].filter(Boolean).join("; ")})`)];
}

// Each of `cells` is a column and its value.
function cellList(cells, withAverages) {
  const line = ([column, cell]) => el("div", el("dt", data.columns[column].name), el("dd", cellText(cell), withAverages && averageOf(column, cell)));
  return el("dl.values", cells.map(line));
}

function rowValues(values, withAverages) {
  const part = values.length < data.width && `The ${values.length} most unusual of ${whole(data.width)} values.`;
  return [cellList(values, withAverages), part && el("p.quiet", part)];
}

function rowContent(row, { levels, withAverages, withValues = true } = {}) {
  const { photo, text, values } = data.rows[row];
  return [
    photo && picture(row, levels),
    text !== undefined && el("blockquote", text),
    withValues && values && rowValues(values, withAverages),
  ].filter(Boolean);
}

function roomNote() {
  return data.rowsAreCut && el("p.quiet", "To keep this page small, some rows or their photographs are left out.");
}

// Rows that show a point about a class or a concept. `captionOf` says what the model made of one.
function exhibits(title, about, shown, captionOf) {
  if (!shown?.length) return null;
  const tile = (exhibit) => {
    const content = rowContent(exhibit.row, { levels: unpack(Uint8Array, exhibit.map) });
    const unusual = data.rows[exhibit.row].unusual && el("p", badge("unsure", "unlike the training rows"));
    return el("li.tile", content, el("p", captionOf(exhibit)), unusual, el("p.quiet.id", rowName(exhibit.row)));
  };
  return card(title, el("p.quiet", about), el("ul.tiles", shown.map(tile)));
}
