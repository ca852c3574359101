"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const FIRST_ROWS = 12;
const MORE_ROWS = 200;
const NOWHERE = 1;
const DELIBERATE = 2;

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const count = (number) => number.toLocaleString("en");
const plural = (number, one, many) => (number === 1 ? one : many);
const percent = (share) => `${Math.round(100 * share)}%`;
const duration = (seconds) => (seconds < 120 ? `${seconds.toFixed(1)} s` : `${(seconds / 60).toFixed(1)} min`);

/** Strings become text nodes, so nothing from the suite is ever read as markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(label, action) {
  const made = element("button", "", label);
  made.addEventListener("click", action);
  return made;
}

/** Only the rows that were asked for are built, which keeps a large suite quick. */
function showList(parent, items, render, wrap = (node) => element("div", "", node), start = 0) {
  const end = start + (start ? MORE_ROWS : FIRST_ROWS);
  parent.append(...items.slice(start, end).map(render));
  if (!items.length) parent.append(wrap(element("span", "note", "None.")));
  if (end >= items.length) return;
  const more = wrap(
    button(`Show more (${count(items.length - end)} left)`, () => {
      const rows = document.createDocumentFragment();
      showList(rows, items, render, wrap, end);
      more.replaceWith(rows);
    }),
  );
  parent.append(more);
}

/** Draws the items whose text has every word of the search box, now and whenever that changes. */
function searchable(inputId, listId, items, textOf, render, wrap) {
  const input = byId(inputId);
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (item) => {
      const text = textOf(item).toLowerCase();
      return words.every((word) => text.includes(word));
    };
    byId(listId).replaceChildren();
    showList(byId(listId), words.length ? items.filter(matches) : items, render, wrap);
  };
  input.oninput();
}

const tests = data.tests.map(([id, need, cases]) => ({
  id,
  need,
  cases,
  nowhere: cases.filter((each) => each[1] === NOWHERE).length,
}));

function showTotals() {
  document.title = byId("title").textContent = `${data.title}: testgen report`;
  const errors = data.findings.filter((finding) => finding.severity === "error").length;
  const warnings = data.findings.length - errors;
  const cases = sum(tests.map((test) => test.cases.length));
  const nowhere = sum(tests.map((test) => test.nowhere));
  const idle = sum(data.gpuTime.flatMap((step) => step.idle.map(([, seconds]) => seconds)));
  const tiles = [
    ["matrix", count(tests.length), `${plural(tests.length, "test", "tests")}, ${count(cases)} ${plural(cases, "case", "cases")}`, ""],
    ["findings", count(errors), plural(errors, "error", "errors"), errors ? "error" : ""],
    ["findings", count(warnings), plural(warnings, "warning", "warnings"), warnings ? "warning" : ""],
    ["matrix", count(nowhere), plural(nowhere, "case runs nowhere", "cases run nowhere"), nowhere ? "error" : ""],
    ["gpu", duration(idle), "of GPU time not needed", ""],
  ];
  for (const [section, figure, label, tone] of tiles) {
    const tile = element("a", "", element("b", tone, figure), label);
    tile.href = `#${section}`;
    byId("totals").append(tile);
  }
}

function showFindings() {
  const place = (path, line) => element("code", "note", `${path}:${line}`);
  const render = ({ rule, severity, path, line, message, help, evidence }, position) => {
    const heading = [element("span", severity, `${severity}[${rule}]`), ` ${message} `, place(path, line)];
    const proof = evidence.map(([path, line, message]) => element("li", "", place(path, line), ` ${message}`));
    const entry = element("details", "", element("summary", "", ...heading), element("ul", "", ...proof));
    if (help) entry.append(element("p", "", `Help: ${help}`));
    entry.open = position === 0;
    return entry;
  };
  const sorted = data.findings.sort((a, b) => a.severity.localeCompare(b.severity));
  searchable("findings-search", "findings-list", sorted, (f) => `${f.severity} ${f.rule} ${f.path} ${f.message}`, render);
}

function verdictCell(cases, column, withReasons) {
  const verdicts = cases.map((each) => data.verdicts[each[column + 3]]);
  const counts = new Map();
  for (const [status] of verdicts) counts.set(status, (counts.get(status) ?? 0) + 1);
  const label = (status, number) => (cases.length > 1 ? `${status} ${count(number)}` : status);
  const cell = element("td", "", ...[...counts].map(([status, n]) => element("span", status, label(status, n))));
  cell.title = [...new Set(verdicts.map(([, reason]) => reason).filter(Boolean))].slice(0, 5).join("\n");
  if (withReasons && cell.title) cell.append(element("span", "note", cell.title));
  return cell;
}

function matrixRow(name, need, cases, className, withReasons) {
  const nowhere = cases.filter((each) => each[1] === NOWHERE).length;
  const first = element("td", "", name);
  const share = nowhere < cases.length ? `${count(nowhere)} of ${count(cases.length)} run nowhere` : "runs nowhere";
  if (nowhere) first.append(" ", element("span", "error", share));
  else if (cases.some((each) => each[1] === DELIBERATE)) first.append(element("span", "note", "left out on purpose"));
  const cells = data.steps.map((_, column) => verdictCell(cases, column, withReasons));
  const needCell = element("td", "", need);
  for (const requires of new Set(cases.map((each) => each[2]))) {
    if (requires) needCell.append(element("div", "note", requires));
  }
  return element("tr", nowhere ? `${className} nowhere` : className, first, needCell, ...cells);
}

function showMatrix() {
  byId("assumed").hidden = !data.assumed;
  const headings = ["Test", "GPU need", ...data.steps].map((label) => element("th", "", label));
  byId("matrix-head").append(element("tr", "", ...headings));
  const wrap = (node, className = "") => element("tr", className, element("td", "", node));
  const render = (test) => {
    const name = button(test.id, () => {
      const open = row.nextElementSibling?.classList.contains("case");
      while (row.nextElementSibling?.classList.contains("case")) row.nextElementSibling.remove();
      if (open) return;
      const rows = document.createDocumentFragment();
      const sorted = [...test.cases].sort((a, b) => (b[1] === NOWHERE) - (a[1] === NOWHERE));
      const caseRow = (each) => matrixRow(each[0] || "no parameters", "", [each], "case", true);
      showList(rows, sorted, caseRow, (node) => wrap(node, "case"));
      row.after(rows);
    });
    const row = matrixRow(name, test.need, test.cases, "test", false);
    return row;
  };
  const nowhere = tests.filter((test) => test.nowhere);
  const all = nowhere.concat(tests.filter((test) => !test.nowhere));
  const only = byId("matrix-nowhere");
  only.onchange = () => searchable("matrix-search", "matrix-rows", only.checked ? nowhere : all, (t) => t.id, render, wrap);
  only.onchange();
}

function barRow(className, label, parts, longest) {
  const bar = element("div", "bar");
  for (const [path, seconds] of parts) {
    const part = bar.appendChild(element("i"));
    part.style.width = `${(100 * seconds) / (longest || 1)}%`;
    part.title = `${path}: ${duration(seconds)}`;
  }
  return element("div", className, label, bar, element("span", "", duration(sum(parts.map(([, seconds]) => seconds)))));
}

function timedHeading(label, measured) {
  const note = measured ? `${percent(measured)} of the cases are timed; the rest are estimated` : "estimated: no timings";
  return element("h3", "", `${label} `, measured < 1 ? element("small", "note", note) : "");
}

function showTimelines() {
  for (const { lane, measured, shards } of data.timelines) {
    const longest = Math.max(...shards.map((files) => sum(files.map(([, seconds]) => seconds))));
    const rows = element("div");
    const render = ([index, files]) => barRow("row", element("span", "", `shard ${index}`), files, longest);
    showList(rows, [...shards.entries()], render);
    byId("shards").append(timedHeading(lane, measured), rows);
  }
}

function showGpuTime() {
  if (!data.gpuTime.length) byId("gpu").append(element("p", "note", "No lane has a GPU."));
  for (const { step, measured, seconds, idle } of data.gpuTime) {
    idle.sort((a, b) => b[1] - a[1]);
    const total = sum(idle.map(([, each]) => each));
    const rows = element("div");
    showList(rows, idle, (file) => barRow("row file", element("code", "", file[0]), [file], idle[0][1]));
    const share = `${duration(total)} of ${duration(seconds)} (${percent(seconds ? total / seconds : 0)})`;
    byId("gpu").append(timedHeading(`${step}: ${share}`, measured), rows);
  }
}

function showDependenciesOf(start) {
  const nodes = data.nodes;
  const cameFrom = new Map([[start, null]]);
  for (const position of cameFrom.keys()) {
    for (const target of nodes[position][3]) if (!cameFrom.has(target)) cameFrom.set(target, position);
  }
  const found = [...cameFrom.keys()].filter((position) => position !== start && nodes[position][1] !== "group");
  const render = (position) => {
    const [id, kind, line] = nodes[position];
    const route = element("ul");
    for (let at = position; at !== null; at = cameFrom.get(at)) {
      route.prepend(element("li", "", element("code", "", at === start ? nodes[at][0] : `→ ${nodes[at][0]}`)));
    }
    const note = element("span", "note", line ? ` ${kind}, line ${line}` : ` ${kind}`);
    return element("details", "", element("summary", "", element("code", "", id), note), route);
  };
  byId("chosen").hidden = false;
  byId("chosen-test").textContent = `What ${nodes[start][0]} depends on (${count(found.length)})`;
  searchable("dependency-search", "dependency-list", found, (at) => `${nodes[at][0]} ${nodes[at][1]}`, render);
}

function showDependencies() {
  const nodes = data.nodes;
  const starts = [...nodes.keys()].filter((position) => nodes[position][1] === "test");
  const item = (node) => element("li", "", node);
  const render = (position) => item(button(nodes[position][0], () => showDependenciesOf(position)));
  searchable("test-search", "test-list", starts, (position) => nodes[position][0], render, item);
  if (starts.length) showDependenciesOf(starts[0]);
}

showTotals();
showFindings();
showMatrix();
showTimelines();
showGpuTime();
showDependencies();
