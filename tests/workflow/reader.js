// Sorts, searches and follows the links of the reports in this page's frames, and notes the effects.
function tryOut(table) {
  const rows = () => [...table.tBodies[0].rows].filter(row => row.offsetHeight);
  const column = i => rows().map(row => row.cells[i].textContent);
  const click = heading => (heading.querySelector("button").click(), column(heading.cellIndex));
  const box = table.parentNode.previousElementSibling.querySelector("input");
  const search = text => ((box.value = text), box.dispatchEvent(new Event("input")), column(0));
  const name = column(0).at(-1);
  return {
    name,
    rows: rows().length,
    sorted: [...table.querySelectorAll("th.number")].map(each => [click(each), click(each)]),
    found: search(name.toUpperCase()),
    nothing: search("zzzz("),
    all: search("").length,
  };
}

function read(page) {
  const all = selector => [...page.querySelectorAll(selector)];
  const leadsToItsFigure = link => {
    link.click();
    const figure = page.querySelector("figure:target");
    return figure?.querySelector("svg").clientHeight > 50 && figure.textContent.includes(link.text);
  };
  const hits = all("#top-sites tbody tr, #top-regions tbody tr").map(row => row.querySelector("a"));
  return {
    mode: page.compatMode,
    text: page.body.innerText,
    images: all("img:not([src$=','])").map(each => Math.min(each.naturalWidth, each.clientWidth)),
    foreign: all("b, i, link, iframe, script:not(:last-child), [src]:not([src^='data:'])").length,
    dead: all("a").map(a => a.getAttribute("href")).filter(href => !page.querySelector(href)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    followed: hits.length,
    astray: hits.filter((link, i) => i % 7 == 0 && !leadsToItsFigure(link)).map(link => link.text),
    tables: all("table").filter(table => table.rows.length > 2).map(tryOut),
  };
}

onload = () => {
  const pages = [...document.querySelectorAll("iframe")].map(frame => read(frame.contentDocument));
  document.querySelector("pre").textContent = JSON.stringify(pages);
};
