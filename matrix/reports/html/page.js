"use strict";
// Draws the list of cases of a run or a sweep. Data reaches the page only as text nodes.
const PAGE = 25, COMMON_SHOWN = 5;
const SIGNS = { 1: "✓", 0: "✗", E: "?" }, WORDS = { 1: "pass", 0: "fail", E: "error" };
const $ = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");
// Control characters and direction overrides are spelled out; joiners belong to their scripts.
const visible = (text) => String(text).replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
  (char) => "\\u" + char.charCodeAt(0).toString(16).padStart(4, "0"));

function el(name, ...children) {
  const [tag, ...classes] = name.split("."), node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(2)) if (child) node.append(child instanceof Node ? child : visible(child));
  return node;
}
const button = (name, onclick, ...children) => Object.assign(el(name, ...children), { onclick });
const prose = (name, text) => Object.assign(el(name, text), { dir: "auto" });
const marks = (text) => el("span.marks", [...text].map((mark) => el(`span.${WORDS[mark]}`, SIGNS[mark])));
const fields = (input) => el("dl", input.map(([name, text]) => [el("dt", name), prose("dd", text)]));
const snippet = (input) => prose("span.snippet", (input ?? []).map(([, text]) => text).join(" · ").slice(0, 200));
const texts = (value) => typeof value === "string" ? value : Object.values(value ?? {}).map(texts).join("\n");

function bar(share) {
  const filled = el("i");
  filled.style.width = `${100 * Math.min(share, 1)}%`;
  return el("span.bar", filled);
}

function tally(items, valuesOf) {
  const counts = new Map();
  for (const item of items) for (const value of new Set(valuesOf(item))) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}

function runView(about) {
  const place = ({ tags: [, , suite, subset] }) => subset ? `${suite} / ${subset}` : suite;
  const answer = ([mark, label, sure, gold, said]) => el("td.answer",
    el("div", marks(mark), " ", el("b", label)),
    sure !== null && el("div.muted", bar(sure), ` ${sure.toFixed(2)}`),
    mark === "0" && gold !== null && el("div.muted", `right answer ${gold.toFixed(2)}`),
    said && prose("pre", said));

  function question({ words, gold, answers }) {
    const runs = Math.max(...answers.map(([, repeats]) => repeats.length));
    return el("div.question", words && prose("p", words), el("p", el("span.muted", "Right answer: "), el("b", gold ?? "—")),
      el("table", el("tr", el("th"), Array.from({ length: runs }, (_, n) => el("th", `Repeat ${n + 1}`))),
        answers.map(([target, repeats]) => el("tr", el("th", target), repeats.map(answer)))));
  }

  function body({ detail, tags: [kind, , suite] }) {
    const meaning = el("p.muted", `${kind}: ${about.meanings[kind]}.`);
    if (about.frozen.includes(suite)) return [meaning, el("p", "A frozen set is shown by id only, so that nobody tunes on it.")];
    if (!detail) return [meaning, el("p", "This page has no room for this case. dgem-matrix diff shows it.")];
    return [meaning, detail.input ? fields(detail.input) : el("p", "This run holds no copy of its inputs."),
      detail.questions.map(question), detail.more > 0 && el("p.muted", `${count(detail.more)} more questions were not always right.`),
      detail.request && el("p.muted", "To send it again: ", el("code", detail.request))];
  }

  function row(item) {
    const { id, detail, tags: [kind, target, suite] } = item, first = detail?.questions[0];
    const sides = (first?.answers ?? []).map(([, repeats], n) => [n > 0 && " → ", marks(repeats.map(([mark]) => mark).join(""))]);
    const node = el("details.case", el("summary", el(`span.badge.${kind}`, kind),
      el("span.what", el("span", el("b", id), el("span.muted", ` ${place(item)} · ${target}`)), snippet(detail?.input)),
      el("span.outcome", el("span", sides), el("span.snippet", detail?.mistakes[0]), about.frozen.includes(suite) && el("span.muted", "frozen set"))));
    node.addEventListener("toggle", () => node.append(el("div.body", body(item))), { once: true });
    return node;
  }

  const traits = { "right answer → answer given": (item) => item.detail?.mistakes ?? [] };
  // How many cases a suite or a subset holds, so that a large one does not look like a weak one.
  const size = (name, filters) => name in traits ? 0 : about.sizes.reduce((sum, [suite, subset, cases]) =>
    sum + ((filters.suite ?? suite) === suite && (filters.subset ?? subset) === subset ? cases : 0), 0);
  return { row, traits, size, groups: ["kind", "target"] };
}

function sweepView({ models }) {
  const trial = ({ mark, numbers, output, error, checks, more }) => el("div.trial",
    el("p", marks(mark), ` Trial ${numbers.join(", ")}`), error && el("p.error", error), output !== null && prose("pre", output || "(empty)"),
    checks.map(([passed, check, why]) => el("p", marks(passed ? "1" : "0"), " ", el("code", check), why && el("span.muted", ` ${why}`))),
    more > 0 && el("p.muted", `${count(more)} more checks`));

  function row({ id, detail, marks: cells, tags: [name] }) {
    const body = el("div.body");
    const opener = (style, chosen, ...children) => Object.assign(button(style, ({ currentTarget }) => {
      const opening = currentTarget.ariaExpanded !== "true";
      for (const one of line.querySelectorAll("button")) one.ariaExpanded = String(opening && one === currentTarget);
      body.replaceChildren(...!opening ? [] : !detail ? ["This page has no room for this case. ledger.json has it."]
        : [fields(detail.input), el("div.outputs", chosen.map((n) => el("div", el("h3", models[n]), detail.cells[n].map(trial))))]);
    }, ...children), { ariaExpanded: "false" });
    const line = el("div.grid",
      opener("button.what", [...models.keys()], el("span", el(`span.badge.${name}`, name), " ", el("b", id)), snippet(detail?.input)),
      cells.map((cell, n) => Object.assign(
        opener(`button.cell.${WORDS[cell.includes("E") ? "E" : cell.includes("0") ? 0 : 1]}`, [n], marks(cell)), { title: visible(models[n]) })));
    return el("div.case", line, body);
  }

  const trials = (item) => item.detail?.cells.flat() ?? [];
  const traits = {
    "model that fails": (item) => models.filter((_, n) => /[0E]/.test(item.marks[n])),
    "check or error": (item) => trials(item).flatMap(({ checks, error }) => error ?? checks.filter(([passed]) => !passed).map(([, check]) => check)),
  };
  return { row, traits, groups: ["class"], head: () => el("div.grid.head", el("span.what", "Case"), models.map((model) => el("span.cell", model))) };
}

function browse({ about, rows, details }) {
  const view = { run: runView, sweep: sweepView }[about.page](about);
  const items = rows.map((row, n) => ({ ...row, detail: details[n] }));
  const tags = Object.fromEntries(about.tags.map((name, n) => [name, (item) => item.tags[n] ? [item.tags[n]] : []]));
  const valuesOf = { ...tags, ...view.traits };
  let chosen = {}, found = [], shown = 0;

  function choose(next) {
    chosen = Object.fromEntries(Object.entries(next).filter(([, value]) => value));
    draw();
  }
  const selects = about.tags.map((name) => {
    const select = Object.assign(el("select"), { id: name, onchange: () => choose({ ...chosen, [name]: select.value }) });
    if (tally(items, tags[name]).size) $("filters").append(el("label", name, select));
    return select;
  });

  function matching(except) {
    const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = Object.entries(chosen).filter(([name]) => name !== except);
    return items.filter((item) => wanted.every(([name, value]) => valuesOf[name](item).includes(value))
      && words.every((word) => (item.text ??= texts([item.id, item.tags, { ...item.detail, request: "" }]).toLowerCase()).includes(word)));
  }

  // Only of the first case's group: milder kinds are mostly noise, and would hide what the worst kind shares.
  function common() {
    if (!found.length) return [];
    const group = Object.fromEntries(view.groups.map((name) => [name, tags[name](found[0])[0]]));
    const worst = found.filter((item) => view.groups.every((name) => tags[name](item)[0] === group[name]));
    const columns = Object.keys(valuesOf).filter((name) => !(name in group)).map((name) => {
      const top = [...tally(worst, valuesOf[name])].filter(([value, n]) => n > 1 || chosen[name] === value).sort((a, b) => b[1] - a[1]);
      return top.length && el("div", el("h4", name), top.slice(0, COMMON_SHOWN).map(([value, n]) => {
        const on = chosen[name] === value, size = view.size?.(name, { ...chosen, [name]: value });
        const pick = () => choose({ ...chosen, ...group, [name]: on ? "" : value });
        return Object.assign(button("button.trait", pick, el("span.snippet", value), bar(n / (size >= n ? size : worst.length)),
          el("span.held", count(n), size >= n && el("span.muted", ` of ${count(size)}`))), { ariaPressed: String(on), title: visible(value) });
      }));
    });
    const [kind, target] = Object.values(group), whose = target ? ` of ${target}` : "";
    return columns.some(Boolean) ? [el("h3", `What the ${count(worst.length)} ${kind} case(s)${whose} have in common`), el("div.traits", columns)] : [];
  }

  function more() {
    $("list").append(...found.slice(shown, shown += shown ? 4 * PAGE : PAGE).map(view.row));
    $("more").hidden = shown >= found.length;
    $("count").textContent = `${count(found.length)} of ${count(items.length)} cases` + (shown < found.length ? `; the first ${count(shown)} are below` : "");
  }

  function draw() {
    for (const select of selects) {
      const counts = tally(matching(select.id), tags[select.id]), value = chosen[select.id];
      if (value && !counts.has(value)) counts.set(value, 0);
      select.replaceChildren(new Option("all", ""), ...[...counts].map(([one, n]) => new Option(`${visible(one)} (${count(n)})`, one, false, one === value)));
    }
    found = matching();
    shown = 0;
    $("clear").hidden = !Object.keys(chosen).length && !$("search").value;
    $("common").replaceChildren(...common());
    $("list").replaceChildren(view.head?.() ?? "");
    more();
  }

  function restart(filters) {
    $("search").value = "";
    choose(filters);
  }
  for (const link of document.querySelectorAll("[data-filter]")) link.onclick = () => restart(JSON.parse(link.dataset.filter));
  $("clear").onclick = () => restart({});
  $("search").oninput = draw;
  $("more").onclick = more;
  draw();
}

if ($("data")) browse(JSON.parse($("data").textContent));
