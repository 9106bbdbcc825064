// The views, and the start.

{
  // These two come with the page, and the router takes them from there.
  const [verdict, modeller] = ["verdict", "technical"].map((id) => document.getElementById(id));
  const tab = (name, make) => ({ tab: name, make, has: () => true });
  const oneOf = (name, items, make) => ({ tab: name, make, has: (index) => index in items });
  document.querySelector("nav").hidden = false;
  startRouter({
    summary: tab("summary", () => summaryView(verdict)),
    examples: tab("examples", examplesView),
    classes: tab("classes", classesView),
    concepts: tab("concepts", conceptsView),
    modeller: tab("modeller", () => modeller.cloneNode(true)),
    example: oneOf("examples", data.examples, exampleView),
    class: oneOf("classes", data.classes, classView),
    concept: oneOf("concepts", data.concepts, conceptView),
  });
}
