// A table's columns as the reasons for the model's own answer.

const COLUMNS_SHOWN = 7;

function columnReasons({ example, own }, question) {
  const isAsked = ({ explained, rival }) => explained === question.explained && rival === question.rival;
  const split = example.byColumn.find(isAsked) ?? example.byColumn[0];
  const largest = Math.abs(split.columns[0][2]) || 1;
  const line = (about, points, weight) => el("li.column", el("span.about", about), weight ?? el("span"), el("b.points", points));
  const columnLine = ([column, cell, effect]) => {
    const about = [el("span.label", data.columns[column].name), " ", el("span.cell", cellText(cell), averageOf(column, cell))];
    return line(about, signed(effect), signedBar(effect / largest));
  };
  const [main, others] = [split.columns.slice(0, COLUMNS_SHOWN), split.columns.slice(COLUMNS_SHOWN)];
  const unlisted = data.width - split.columns.length;
  const level = TASK.isScore ? estimated : signed;
  return [
    el("h3", el("small.quiet", "By column"), questionTitle(own, split)),
    el("div.sides", sidesOf(split)),
    el("ul", { id: "columns" }, line(el("span.quiet", "The average row"), level(split.start)), main.map(columnLine)),
    others.length > 0 && el(
      "details",
      el("summary", `${counted(data.width - main.length, "other column")}: `, el("b", { id: "other-columns" }, signed(split.rest + sum(others.map((own) => own[2]))))),
      el("ul", others.map(columnLine), unlisted > 0 && line(el("span.quiet", `${whole(unlisted)} more`), signed(split.rest))),
    ),
    el("p.quiet", `They add up to ${level(leadOf(own.logits, split))}${IN_POINTS}. Columns that move together can offset each other, so read those together. Changing a concept leaves these figures alone.`),
  ];
}
