// The views, and the start.

{
  // These two come with the page, and the router takes them from there.
  const [verdict, modeller] = ["verdict", "technical"].map((id) => document.getElementById(id));
  const tab = (name, make) => ({ tab: name, make, has: () => true });
  const numbered = (name, items, make) => ({ tab: name, make, has: (index) => index in items });
  document.querySelector("nav").hidden = false;
  startRouter({
    summary: tab("summary", () => summaryView(verdict)),
    examples: tab("examples", examplesView),
    classes: tab("classes", TASK.isEstimate ? estimatesView : classesView),
    concepts: tab("concepts", conceptsView),
    modeller: tab("modeller", () => modeller.cloneNode(true)),
    example: numbered("examples", data.examples, exampleView),
    class: numbered("classes", TASK.isEstimate ? [] : data.outputs, classView),
    concept: numbered("concepts", data.concepts, conceptView),
    category: { tab: "concepts", make: categoryView, has: (t) => data.topics[t]?.attribute },
  });
}
