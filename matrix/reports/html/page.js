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
  for (const child of children.flat(Infinity)) if (child) node.append(child instanceof Node ? child : visible(child));
  return node;
}
const button = (name, onclick, ...children) => Object.assign(el(name, ...children), { onclick });
const prose = (name, text) => Object.assign(el(name, text), { dir: "auto" });
const marks = (text) => el("span.marks", [...text].map((mark) => el(`span.${WORDS[mark]}`, SIGNS[mark])));
const fields = (input) => el("dl", input.map(([name, text]) => [el("dt", name), prose("dd", text)]));
const snippet = (input) => prose("span.snippet", (input ?? []).map(([, text]) => text).join(" · ").slice(0, 200));
// Each label keeps its own direction, so that the arrow between two Arabic ones still points from the first.
const arrowed = (labels) => labels.map((label, n) => [n > 0 && " → ", el("bdi", label)]);
const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
// Only accents and optional vowel signs go: in Indic scripts and Thai, a mark is part of the spelling.
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]/g, PLAIN = { ς: "σ", ø: "o", ł: "l", đ: "d" };
const folded = (text) => text.normalize("NFKD").toLowerCase().toUpperCase().toLowerCase().replace(ACCENTS, "")
  .replace(/[ςøłđ]/g, (char) => PLAIN[char]).normalize("NFC");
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

function sent({ prompts, parameters, note }, targets = prompts.flatMap(([, names]) => names)) {
  const own = (parts) => parts.map(([part, names]) => [part, names.filter((name) => targets.includes(name))]).filter(([, names]) => names.length);
  const whose = (names) => names.length > 2 && names.length === targets.length ? "every model" : names.join(", ");
  const settings = own(parameters).map(([text, names], _, all) => [all.length > 1 ? whose(names) : "parameters", text]);
  return el("div.sent", own(prompts).map(([input, names]) => [el("h4", `Sent to ${whose(names)}`), fields(input)]),
    settings.length > 1 && el("h4", "Parameters"), settings.length > 0 && fields(settings), note && el("p.muted", note));
}

function runView(about) {
  const place = ({ tags: [, , suite, subset] }) => [suite, subset && [" / ", el("bdi", subset)]];
  const answer = ([mark, label, sure, gold, said, fault]) => el("td.answer",
    el("div", marks(mark), " ", el("b", el("bdi", label))),
    sure !== null && el("div.muted", bar(sure), ` ${sure.toFixed(2)}`),
    mark === "0" && gold !== null && el("div.muted", `right answer ${gold.toFixed(2)}`),
    said && prose("pre", said), fault && el("div.muted", fault));

  function question({ words, gold, answers }) {
    const runs = Math.max(...answers.map(([, repeats]) => repeats.length));
    return el("div.question", words && prose("p", words), gold && el("p", el("span.muted", "Right answer: "), el("b", el("bdi", gold))),
      el("table", el("tr", el("th"), Array.from({ length: runs }, (_, n) => el("th", `Repeat ${n + 1}`))),
        answers.map(([target, repeats]) => el("tr", el("th", target), repeats.map(answer)))));
  }

  function body({ detail, tags: [kind, , suite] }) {
    const meaning = el("p.muted", `${kind}: ${about.meanings[kind]}.`);
    if (about.frozen.includes(suite)) return [meaning, el("p", "A frozen set is shown by id only, so that nobody tunes on it.")];
    if (!detail) return [meaning, el("p", "This page has no room for this case. dgem-matrix diff shows it.")];
    const request = detail.sent && sent(detail.sent);
    const input = detail.input ? fields(detail.input) : el("p", "This run holds no copy of its inputs.");
    // A chat's request holds its input as it is; a decision's wraps it, and reads better after the answers.
    const [before, after] = detail.chat && request ? [request] : [input, request];
    return [meaning, before, detail.questions.map(question),
      detail.more > 0 && el("p.muted", `Not always right either: ${counted(detail.more, "more question")}.`),
      after, detail.command && el("p.muted", "To send it again: ", el("code", detail.command))];
  }

  const key = ({ id, tags: [, target, suite] }) => `${target}/${suite}/${id}`;

  function row(item, opened) {
    const { id, detail, mistakes, tags: [kind, target, suite] } = item, first = detail?.questions[0];
    const sides = (first?.answers ?? []).map(([, repeats], n) => [n > 0 && " → ", marks(repeats.map(([mark]) => mark).join(""))]);
    const node = el("details.case", el("summary", el(`span.badge.${kind}`, kind),
      el("span.what", el("span", el("b", el("bdi", id)), el("span.muted", " ", place(item), ` · ${target}`)), snippet(detail?.input)),
      el("span.outcome", el("span", sides), el("span.mistake", arrowed(mistakes[0] ?? [])), about.frozen.includes(suite) && el("span.muted", "frozen set"))));
    const fill = () => node.querySelector(".body") ?? node.append(el("div.body", body(item)));
    node.ontoggle = fill;
    // Only a reader's own click is a step in the history.
    node.firstChild.onclick = () => {
      opened.set([key(item)], node.open ? null : key(item));
      fill();
    };
    if (opened.has(key(item))) node.open = true;
    if (node.open) fill();
    return node;
  }

  const labelsOf = new Map();
  const traits = {
    mistake: (item) => item.mistakes.map((labels) => {
      labelsOf.set(labels.join(" → "), labels);
      return labels.join(" → ");
    }),
  };
  const titles = { mistake: "mistake (right answer → answer given)" };
  const label = (name, value) => arrowed(name === "mistake" ? labelsOf.get(value) : [value]);
  // How many cases a suite or a subset holds, so that a large one does not look like a weak one.
  const size = (name, filters) => name in traits ? 0 : about.sizes.reduce((sum, [suite, subset, cases]) =>
    sum + ((filters.suite ?? suite) === suite && (filters.subset ?? subset) === subset ? cases : 0), 0);
  return { row, keys: (item) => [key(item)], traits, titles, label, size, groups: ["kind", "target"] };
}

function sweepView({ models }) {
  const trial = ({ mark, numbers, output, error, checks, more }) => el("div.trial",
    el("p", marks(mark), ` Trial ${numbers.join(", ")}`), error && el("p.error", error), output !== null && prose("pre", output || "(empty)"),
    checks.map(([passed, check, why]) => el("p", marks(passed ? "1" : "0"), " ", el("code", check), why && el("span.muted", ` ${why}`))),
    more > 0 && el("p.muted", counted(more, "more check")));

  // A case is opened for every model, or for one.
  const keys = ({ id }) => [id, ...models.map((model) => `${id}@${model}`)];

  function contents(detail, chosen) {
    if (!detail) return [el("p", "This page has no room for this case. ledger.json has it.")];
    const request = detail.sent && sent(detail.sent, chosen.map((n) => models[n]));
    return [(!request || detail.sent.note) && fields(detail.input), request,
      el("div.outputs", chosen.map((n) => el("div", el("h3", models[n]), detail.cells[n].map(trial))))].filter(Boolean);
  }

  function row(item, opened) {
    const { id, detail, marks: cells, tags: [name] } = item, own = keys(item), body = el("div.body");
    const buttons = [
      el("button.what", el("span", el(`span.badge.${name}`, name), " ", el("b", id)), snippet(detail?.input)),
      ...cells.map((cell, n) => Object.assign(
        el(`button.cell.${WORDS[cell.includes("E") ? "E" : cell.includes("0") ? 0 : 1]}`, marks(cell)), { title: visible(models[n]) }))];
    function show() {
      const place = own.findIndex(opened.has);
      buttons.forEach((one, n) => one.ariaExpanded = String(n === place));
      body.replaceChildren(...place < 0 ? [] : contents(detail, place ? [place - 1] : [...models.keys()]));
    }
    buttons.forEach((one, n) => one.onclick = () => {
      opened.set(own, opened.has(own[n]) ? null : own[n]);
      show();
    });
    show();
    return el("div.case", el("div.grid", buttons), body);
  }

  const traits = { model: (item) => models.filter((_, n) => /[0E]/.test(item.marks[n])), check: (item) => item.faults };
  const titles = { model: "model that fails", check: "check or error" };
  const head = () => el("div.grid.head", el("span.what", "Case"), models.map((model) => el("span.cell", model)));
  return { row, keys, traits, titles, groups: ["class"], head };
}

// The view is kept in the address, as in #cases?kind=broken&search=refund&case=new/items/c7
function readAddress(filters) {
  const [, section, query] = location.hash.match(/^#?([^?]*)\??(.*)/s), given = new URLSearchParams(query);
  const chosen = Object.fromEntries(filters.filter((name) => given.get(name)).map((name) => [name, given.get(name)]));
  return { section, chosen, search: given.get("search") ?? "", open: given.getAll("case") };
}

function writeAddress({ section, chosen, search, open }, replace = false) {
  const query = String(new URLSearchParams([...Object.entries(chosen), ...search ? [["search", search]] : [], ...open.map((key) => ["case", key])]));
  const hash = `#${section}${query && "?"}${query}`;
  if (hash !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", hash);
}

function browse({ about, rows, details }) {
  const view = { run: runView, sweep: sweepView }[about.page](about);
  const items = rows.map((row, n) => ({ ...row, detail: details[n] }));
  const tags = Object.fromEntries(about.tags.map((name, n) => [name, (item) => item.tags[n] ? [item.tags[n]] : []]));
  const valuesOf = { ...tags, ...view.traits };
  let state, found = [], shown = 0, typing = false;

  function go(change, replace = false) {
    state = { ...state, section: "cases", ...change };
    typing = false;
    writeAddress(state, replace);
  }
  function choose(filters, more = {}) {
    go({ chosen: Object.fromEntries(Object.entries(filters).filter(([, value]) => value)), open: [], ...more });
    draw();
  }
  const opened = {
    has: (key) => state.open.includes(key),
    set: (closed, key) => go({ open: [...state.open.filter((one) => !closed.includes(one)), ...key === null ? [] : [key]] }),
  };
  const selects = about.tags.map((name) => {
    const select = Object.assign(el("select"), { id: name, onchange: () => choose({ ...state.chosen, [name]: select.value }) });
    if (tally(items, tags[name]).size) $("filters").append(el("label", name, select));
    return select;
  });

  function searched() {
    const words = folded(state.search).split(/\s+/).filter(Boolean);
    // What every request shares, such as its options, would match every case.
    const text = (item) => item.text ??= folded(texts({ ...item, marks: "", detail: { ...item.detail, sent: "", command: "" } }));
    return items.filter((item) => words.every((word) => text(item).includes(word)));
  }

  function filtered(hits, except) {
    const wanted = Object.entries(state.chosen).filter(([name]) => name !== except);
    return hits.filter((item) => wanted.every(([name, value]) => valuesOf[name](item).includes(value)));
  }

  // Only of the first case's group: milder kinds are mostly noise, and would hide what the worst kind shares.
  function common() {
    if (!found.length) return [];
    const { chosen } = state, group = Object.fromEntries(view.groups.map((name) => [name, tags[name](found[0])[0]]));
    const worst = found.filter((item) => view.groups.every((name) => tags[name](item)[0] === group[name]));
    const columns = Object.keys(valuesOf).filter((name) => !(name in group)).map((name) => {
      const top = [...tally(worst, valuesOf[name])].filter(([value, n]) => n > 1 || chosen[name] === value).sort((a, b) => b[1] - a[1]);
      return top.length && el("div", el("h4", view.titles[name] ?? name), top.slice(0, COMMON_SHOWN).map(([value, n]) => {
        const on = chosen[name] === value, size = view.size?.(name, { ...chosen, [name]: value });
        const pick = () => choose({ ...chosen, ...group, [name]: on ? "" : value });
        return Object.assign(button("button.trait", pick, el("span.name", view.label?.(name, value) ?? value), bar(n / (size >= n ? size : worst.length)),
          el("span.held", count(n), size >= n && el("span.muted", ` of ${count(size)}`))), { ariaPressed: String(on) });
      }));
    });
    const [kind, target] = Object.values(group), whose = target ? ` of ${target}` : "";
    const title = `What the ${counted(worst.length, `${kind} case`)}${whose} ${worst.length > 1 ? "have in common" : "shows"}`;
    return columns.some(Boolean) ? [el("h3", title), el("div.traits", columns)] : [];
  }

  function more(number) {
    $("list").append(...found.slice(shown, shown += number).map((item) => view.row(item, opened)));
    $("more").hidden = shown >= found.length;
    $("count").textContent = `${count(found.length)} of ${counted(items.length, "case")}` + (shown < found.length ? `; the first ${count(shown)} are below` : "");
  }

  function draw() {
    const hits = searched();
    for (const select of selects) {
      const counts = tally(filtered(hits, select.id), tags[select.id]), value = state.chosen[select.id];
      if (value && !counts.has(value)) counts.set(value, 0);
      select.replaceChildren(new Option("all", ""), ...[...counts].map(([one, n]) => new Option(`${visible(one)}\u200e (${count(n)})`, one, false, one === value)));
    }
    found = filtered(hits);
    shown = 0;
    if ($("search").value !== state.search) $("search").value = state.search;
    $("clear").hidden = !Object.keys(state.chosen).length && !state.search;
    $("hidden").hidden = !state.search.trim() || hits.length === found.length;
    $("hidden").firstChild.textContent = `The filters hide ${counted(hits.length - found.length, "case")} that the search finds.`;
    $("common").replaceChildren(...common());
    $("list").replaceChildren(view.head?.() ?? "");
    more(Math.max(PAGE, state.open.length && found.findLastIndex((item) => view.keys(item).some(opened.has)) + 1));
  }

  function followAddress() {
    state = readAddress(Object.keys(valuesOf));
    typing = false;
    draw();
  }

  function scrollToView() {
    const last = state.section === "cases" ? found.findIndex((item) => view.keys(item).includes(state.open.at(-1))) : -1;
    (document.querySelectorAll(".case")[last] ?? (state.section ? $(state.section) : null))?.scrollIntoView();
  }

  // A link to a section takes the view along, so that the address never loses it.
  for (const link of document.querySelectorAll("a[href^='#']")) link.onclick = (event) => {
    event.preventDefault();
    if (link.dataset.filter) choose(JSON.parse(link.dataset.filter), { search: "" });
    else go({ section: link.hash.slice(1) });
    $(state.section).scrollIntoView();
  };
  $("clear").onclick = () => choose({}, { search: "" });
  $("unfilter").onclick = () => choose({});
  $("search").oninput = () => {
    go({ search: $("search").value, open: [] }, typing); // a whole word is one step in the history
    typing = true;
    draw();
  };
  $("more").onclick = () => more(4 * PAGE);
  history.scrollRestoration = "manual"; // the list is drawn after the browser would have scrolled
  onpopstate = () => {
    followAddress();
    if (state.section) scrollToView();
    else scrollTo(0, 0);
  };
  followAddress();
  scrollToView();
}

// Longer texts are stored once, and stand as {"$": place} where they are used.
function unpacked({ texts: shared, ...data }) {
  const whole = (value) => value === null || typeof value !== "object" ? value : Array.isArray(value) ? value.map(whole)
    : "$" in value ? shared[value.$] : Object.fromEntries(Object.entries(value).map(([key, one]) => [key, whole(one)]));
  return whole(data);
}

if ($("data")) browse(unpacked(JSON.parse($("data").textContent)));
