// The address holds all that is shown: #VIEW/CHOSEN?q=SEARCH&toggled=0,2. Only that view is built,
// and a listing only when it is opened.

const find = (selector) => document.querySelector(selector);
const packed = Uint8Array.from(atob(find("#data").textContent), (c) => c.charCodeAt(0));
const facts = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const { rows, snapshots, kernels, buffers, roofs, profile = [] } = facts;
const steps = rows.filter(({ kind }) => kind === "call" || kind === "packed");
const calls = rows.filter(({ kind }) => kind === "call");
for (const timing of profile) calls[timing.place].timing = timing;

const ROW_HEIGHT = 26;
const OPEN_LINES = 1500;
const MAX_MATCHES = 200;
const [WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN] = [620, 250, 66, 38, 10];

function address() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const options = new URLSearchParams(query);
  const toggled = new Set(options.get("toggled")?.split(",").map(Number));
  return { path, search: options.get("q") ?? "", toggled };
}

function remember({ path, search, toggled }, replace = false) {
  const options = Object.entries({ q: search, toggled: [...toggled].join() }).filter(([, value]) => value);
  const query = String(new URLSearchParams(options));
  history[replace ? "replaceState" : "pushState"](null, "", `#${path || "overview"}${query && "?"}${query}`);
}

/** Children that are strings become text, never markup. */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const most = (numbers, least = 0) => numbers.reduce((a, b) => Math.max(a, b), least);
const total = (numbers) => numbers.reduce((a, b) => a + b, 0);
const rounded = (x) => String(+x.toPrecision(3));
const plural = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;
const bytes = (n) => (n < 1e3 ? `${rounded(n)} B` : n < 1e6 ? `${rounded(n / 1e3)} kB` : `${rounded(n / 1e6)} MB`);
const section = (title, text, ...children) => html("section", {}, html("h2", {}, title), html("p", {}, text), ...children);

function linear(end, format) {
  const unit = 10 ** Math.floor(Math.log10(end / 4));
  const step = Math.max([1, 2, 5, 10].map((m) => m * unit).find((each) => end / each <= 6), 1);
  const ticks = Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step);
  return { at: (x) => x / end, ticks, format };
}

function logarithmic(values) {
  const powers = values.map(Math.log10);
  const [low, high] = [Math.floor(-most(powers.map((x) => -x), -Infinity)), most(powers, -Infinity) + 0.25];
  const ticks = Array.from({ length: Math.floor(high) - low + 1 }, (_, i) => 10 ** (low + i));
  return { at: (x) => (Math.log10(x) - low) / (high - low), ticks, format: rounded, ends: [10 ** low, 10 ** high] };
}

/** `marks` gets the functions from values to places. */
function chart(across, up, labels, marks) {
  const x = (value) => LEFT + across.at(value) * (WIDTH - LEFT - 2 * MARGIN);
  const y = (value) => HEIGHT - BOTTOM - up.at(value) * (HEIGHT - BOTTOM - MARGIN);
  const text = (x, y, anchor, words, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": labels.join(" against ") },
    up.ticks.map((tick) => svg("path", { class: "grid", d: `M${LEFT} ${y(tick)}H${WIDTH - 2 * MARGIN}` })),
    up.ticks.map((tick) => text(LEFT - 6, y(tick) + 4, "end", up.format(tick))),
    across.ticks.map((tick) => text(x(tick), HEIGHT - BOTTOM + 16, "middle", across.format(tick))),
    text((WIDTH + LEFT) / 2, HEIGHT - 4, "middle", labels[1]),
    text((BOTTOM - HEIGHT) / 2, 10, "middle", labels[0], { transform: "rotate(-90)" }),
    marks(x, y),
  );
}

function arena() {
  const end = most(buffers.map((each) => each.offset + each.bytes));
  if (!end) return section("Arena", "No tensor of a size that is known in advance lies between two kernels.");
  const box = (x, y, { type, offset, bytes: size, first, last }) =>
    svg(
      "rect",
      { class: "mark", x: x(first), y: y(offset + size), width: x(last + 1) - x(first), height: y(offset) - y(offset + size) },
      svg("title", {}, `${type}, ${bytes(size)}, from ${steps[first]?.title} to ${steps[last]?.title}`),
    );
  const sum = bytes(total(buffers.map((each) => each.bytes)));
  return section(
    "Arena",
    `It has ${bytes(end)}, for ${plural(buffers.length, "buffer")} of ${sum} in all.`,
    chart(linear(Math.max(steps.length, 1), String), linear(end, bytes), ["offset", "call"], (x, y) =>
      buffers.map((each) => box(x, y, each)),
    ),
  );
}

function roofline() {
  if (!roofs) return section("Roofline", `Nothing was timed: ${facts.untimed}.`);
  const [peak, speed] = [roofs.operations / 1e9, roofs.bytes / 1e9];
  const intensity = (each) => (each.gflops * each.milliseconds * 1e6) / each.bytes;
  const points = profile.filter((each) => each.gflops > 0 && each.bytes > 0);
  const across = logarithmic([peak / speed / 2, (2 * peak) / speed, ...points.map(intensity)]);
  const up = logarithmic([peak, across.ends[0] * speed, ...points.map((each) => each.gflops)]);
  const dot = (x, y, each) =>
    svg(
      "a",
      { href: `#kernels/${each.kernel}` },
      svg(
        "circle",
        { class: "mark", cx: x(intensity(each)), cy: y(each.gflops), r: 2 + 18 * Math.sqrt(each.share) },
        svg("title", {}, `${each.kernel}: ${rounded(each.gflops)} GFLOP/s, ${rounded(each.milliseconds)} ms`),
      ),
    );
  return section(
    "Roofline",
    `Measured here: ${rounded(peak)} GFLOP/s and ${rounded(speed)} GB/s. A dot is a call, sized by its time.`,
    chart(across, up, ["GFLOP/s", "operations for each byte"], (x, y) => [
      svg("path", {
        class: "edge",
        d: `M${x(across.ends[0])} ${y(across.ends[0] * speed)}L${x(peak / speed)} ${y(peak)}H${x(across.ends[1])}`,
      }),
      ...points.map((each) => dot(x, y, each)),
    ]),
  );
}

function graph(chosen) {
  const [right, middle] = [50, (row) => (row + 0.5) * ROW_HEIGHT];
  const edge = (from, to) => {
    const left = right - Math.min(14 * Math.log2(to - from), 64);
    return svg("path", { class: "edge", d: `M${right} ${middle(from)}C${left} ${middle(from)} ${left} ${middle(to)} ${right} ${middle(to)}` });
  };
  const edges = svg(
    "svg",
    { width: right + 14, height: rows.length * ROW_HEIGHT, "aria-hidden": true },
    rows.flatMap(({ sources }, to) => sources.map((from) => edge(from, to))),
    rows.map(({ kind }, row) => svg("circle", { cx: right, cy: middle(row), r: 4, fill: kind === "call" ? "var(--accent)" : "var(--faint)" })),
  );
  const longest = most(profile.map((each) => each.share));
  const cell = (text, more) => html("td", { title: text, ...more }, text);
  const line = ({ kind, title, types, weights, nodes, timing, depth = 0 }, row) =>
    html(
      "tr",
      String(row) === chosen ? { "aria-current": "true" } : {},
      kind === "call"
        ? html("td", { style: `padding-left: ${depth}em` }, html("a", { href: `#kernels/${title}` }, title))
        : cell(`${kind} ${title}`),
      cell(types.join(", ")),
      cell((kind === "call" && kernels[title].layout) || ""),
      cell(weights.join(", "), { class: "faint" }),
      timing ? cell(timing.milliseconds.toFixed(3), { class: "time", style: `--share: ${(90 * timing.share) / longest}%` }) : cell(""),
      cell(nodes.join(", ")),
    );
  const columns = { Kernel: 13, Writes: 16, Layout: 13, Weights: 20, "Time, ms": 8, "Fused nodes": 30 };
  const head = Object.entries(columns).map(([name, width]) => html("th", { style: `width: ${width}%` }, name));
  return section(
    "Graph",
    "A row is one call of a kernel, with the source nodes that were fused into it. The layout gives the axes in the order of memory.",
    html("div", { class: "graph" }, edges, html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, rows.map(line)))),
  );
}

/** Neighbours with the same mark share an element. */
function listing(lines) {
  const runs = [];
  for (const line of lines) {
    if (runs.at(-1)?.[0][0] === line[0]) runs.at(-1).push(line);
    else runs.push([line]);
  }
  return html("pre", {}, runs.map((run) => html({ "+": "ins", "-": "del" }[run[0][0]] ?? "span", {}, run.join("\n"))));
}

let listings = 0;

function folded(title, usuallyOpen, content) {
  const number = listings++;
  const open = usuallyOpen !== address().toggled.has(number);
  const details = html("details", open ? { open: "" } : {}, html("summary", {}, title));
  const fill = () => details.open && details.children.length === 1 && details.append(content());
  details.ontoggle = () => {
    fill();
    const [now, differs] = [address(), details.open !== usuallyOpen];
    if (!details.isConnected || now.toggled.has(number) === differs) return;
    now.toggled[differs ? "add" : "delete"](number);
    remember(now);
  };
  fill();
  return details;
}

function changes(lines) {
  const [added, removed] = ["+", "-"].map((mark) => lines.filter((line) => line[0] === mark).length);
  return added + removed ? `+${added} −${removed}` : "";
}

function beside(view, entries, chosen, ...content) {
  const link = ([key, title, note]) =>
    html("a", { href: `#${view}/${key}`, ...(key === chosen && { "aria-current": "page" }) }, title, html("small", {}, note));
  return html("div", { class: "split" }, html("menu", {}, entries.map(link)), html("div", {}, ...content));
}

function passes(chosen) {
  const number = snapshots[Number(chosen)] ? Number(chosen) : 0;
  const { title, summary, functions } = snapshots[number];
  const plain = (lines) => lines.filter((line) => line[0] !== "-").map((line) => ` ${line.slice(1)}`);
  const earlier = (name) =>
    snapshots.slice(0, number).flatMap((snapshot) => snapshot.functions).findLast(([own, lines]) => own === name && lines)[1];
  let room = OPEN_LINES;
  const changed = functions.filter(([, lines]) => lines).map(([name, lines], place) =>
    folded(`${name}  ${changes(lines)}`, (room -= lines.length) > 0 || !place, () => listing(number ? lines : plain(lines))),
  );
  const same = functions.filter(([, lines]) => !lines).map(([name], place) =>
    folded(`${name}, unchanged`, !changed.length && !place, () => listing(plain(earlier(name)))),
  );
  const entries = snapshots.map((snapshot, i) => [i, snapshot.title, i ? changes(snapshot.functions.flatMap(([, lines]) => lines ?? [])) : ""]);
  return beside("passes", entries, number, section(title, summary, changed, same));
}

function kernel(chosen) {
  const callsOf = Map.groupBy(calls, (call) => call.title);
  const time = (name) => total((callsOf.get(name) ?? []).map((call) => call.timing?.milliseconds ?? 0));
  const names = Object.keys(kernels).sort((a, b) => time(b) - time(a));
  if (!names.length) return section("Kernels", "The model has none.");
  const name = names.includes(chosen) ? chosen : names[0];
  const { schedule, text, code } = kernels[name];
  const own = callsOf.get(name) ?? [];
  return beside(
    "kernels",
    names.map((each) => [each, each, roofs ? `${time(each).toFixed(3)} ms` : ""]),
    name,
    section(
      name,
      `${plural(own.length, "call")}. The first stands for: ${own[0]?.nodes.join(", ") || "no named node"}.`,
      text ? [html("h3", {}, "Schedule"), html("pre", { class: "wrapped" }, schedule || "none")] : [],
      text ? [html("h3", {}, "Definition"), html("pre", {}, text)] : [],
      html("h3", {}, "Emitted code"),
      Object.entries(code).map(([form, source], place, all) =>
        folded(`${form}, ${plural(source.split("\n").length, "line")}`, place === all.length - 1, () => html("pre", {}, source)),
      ),
    ),
  );
}

const overview = (chosen) => html("div", {}, html("div", { class: "charts" }, arena(), roofline()), graph(chosen));

/** For each kind of name, the rows of the graph that each name leads to. */
function namedRows() {
  const found = { kernel: new Map(), node: new Map(), tensor: new Map() };
  const add = (kind, name, places) => found[kind].set(name, [...new Set([...(found[kind].get(name) ?? []), ...places])]);
  rows.forEach(({ kind, title, nodes }, row) => {
    add(kind === "call" || kind === "packed" ? "kernel" : "tensor", title, [row]);
    for (const node of nodes) add("node", node, [row]);
  });
  for (const [tensor, nodes] of facts.tensors) {
    for (const node of nodes) add("node", node, []);
    add("tensor", tensor, nodes.flatMap((node) => found.node.get(node)));
  }
  return Object.entries(found).flatMap(([kind, names]) => [...names].map(([name, places]) => ({ kind, name, places })));
}

let everyName;

function matches(search) {
  const wanted = search.trim().toLowerCase();
  const found = (everyName ??= namedRows()).filter(({ name }) => name.toLowerCase().includes(wanted));
  found.sort((a, b) => (b.name.toLowerCase() === wanted) - (a.name.toLowerCase() === wanted));
  const links = (places, link) => html("td", {}, places.slice(0, 8).flatMap((row) => [link(row), " "]));
  const line = ({ kind, name, places }) => {
    const called = new Map(places.filter((row) => rows[row].kind === "call").map((row) => [rows[row].title, row]));
    return html(
      "tr",
      {},
      html("td", { title: name }, name),
      html("td", { class: "faint" }, kind),
      links([...called.values()], (row) => html("a", { href: `#kernels/${rows[row].title}` }, rows[row].title)),
      places.length
        ? links(places, (row) => html("a", { href: `#overview/${row}` }, `row ${row + 1}`))
        : html("td", { class: "faint" }, "folded away, or only a view"),
    );
  };
  const head = Object.entries({ Name: 45, Kind: 10, Kernel: 22, "In the graph": 23 }).map(([name, width]) =>
    html("th", { style: `width: ${width}%` }, name),
  );
  const count = found.length ? `Found ${plural(found.length, "name")}` : "No node, tensor or kernel has such a name";
  return section(
    "Search",
    found.length > MAX_MATCHES ? `${count}; these are the first ${MAX_MATCHES}.` : `${count}.`,
    html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, found.slice(0, MAX_MATCHES).map(line))),
  );
}

function show() {
  const { path, search } = address();
  const [wanted, chosen] = path.split("/");
  const views = { overview, passes, kernels: kernel };
  const view = Object.hasOwn(views, wanted) ? wanted : "overview";
  for (const link of find("nav").children) link.ariaCurrent = !search && link.hash === `#${view}` ? "page" : null;
  if (find("input").value !== search) find("input").value = search;
  const scrolled = find("menu")?.scrollTop;
  listings = 0;
  find("main").replaceChildren(search ? matches(search) : views[view](chosen));
  find("menu")?.scrollTo(0, scrolled);
  scrollTo(0, 0);
  find("tr[aria-current]")?.scrollIntoView({ block: "center" });
}

// One search is one step for Back, however many keys it takes.
find("input").oninput = ({ target }) => {
  const now = address();
  remember({ ...now, search: target.value }, Boolean(now.search));
  show();
};
find("input").onkeydown = ({ key }) => key === "Enter" && address().search && find("tbody a")?.click();

document.title = find("h1").textContent = `${facts.title}, compiled for ${facts.target}`;
find("#facts").textContent = [
  `${plural(calls.length, "call")} of ${plural(Object.keys(kernels).length, "kernel")}`,
  ...(roofs ? [`${rounded(total(profile.map((each) => each.milliseconds)))} ms on ${plural(facts.threads, "thread")}`] : []),
  ...Object.entries(facts.inputs).map(([name, shape]) => `${name} is [${shape.join(", ")}]`),
].join(" · ");
addEventListener("hashchange", show);
show();
