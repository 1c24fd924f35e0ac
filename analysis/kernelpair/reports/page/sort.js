// A heading sorts its table one way, then the other, then puts it back as it was.
const collator = new Intl.Collator("en", { numeric: true });
for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const original = [...body.querySelectorAll("tr:not(.under)")];
  // A row's sentences are in a row of their own, which moves with it.
  const under = new Map([...body.querySelectorAll(".under")].map((x) => [x.previousElementSibling, [x]]));
  const headings = [...table.tHead.querySelectorAll("th")];
  for (const heading of headings.filter((each) => each.textContent)) {
    const button = document.createElement("button");
    button.textContent = heading.textContent;
    heading.replaceChildren(button);
    const numeric = heading.matches(".number, .gap");
    const orders = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
    const compare = (x, y) => {
      if (!numeric) return collator.compare(x.textContent, y.textContent);
      const [left, right] = [x, y].map((cell) => Number(cell.dataset.sort || -Infinity));
      return (left > right) - (left < right);
    };
    button.addEventListener("click", () => {
      const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
      for (const each of headings) each.removeAttribute("aria-sort");
      const rows = [...original];
      if (order) {
        heading.setAttribute("aria-sort", order);
        const sign = order === "ascending" ? 1 : -1;
        rows.sort((x, y) => sign * compare(x.cells[heading.cellIndex], y.cells[heading.cellIndex]));
      }
      for (const row of rows) body.append(row, ...(under.get(row) ?? []));
    });
  }
}
