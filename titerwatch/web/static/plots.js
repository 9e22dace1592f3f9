// Plotly's basic bundle, loaded once by the first page that needs it. It draws scatter, bar and pie traces alone.
// To update it, copy the script and the licence of npm's plotly.js-basic-dist-min into vendor/.

const INK = "#1b2430";
export const MUTED = "#566171";
// Told apart with any colour vision (Okabe and Ito's palette), and always paired with a dash or a symbol.
export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"];
export const AXIS = { gridcolor: "#eceff3", linecolor: "#aab3bf", showline: true, zeroline: false, ticklabelstandoff: 4 };

let loading;
function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new Error("The plots could not be loaded."));
    };
    document.head.append(Object.assign(document.createElement("script"), { src: "/static/vendor/plotly-basic.min.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return loading;
}

/** Start loading while the page waits for its data. If that fails, the first plot tries again and says so. */
export const expectPlots = () => plotly().catch(() => null);

/** Users' text for a plot. Plotly reads tags in its labels, and `%{...}` in its hover templates. */
export const plotText = (text) => String(text).replace(/[&<>%$]/g, (each) => `&#${each.charCodeAt(0)};`);

/** Draw or redraw. The plot is freed when `signal` aborts. */
export async function draw(node, traces, layout, signal) {
  const Plotly = await plotly();
  if (signal.aborted) return;
  if (!node.data) signal.addEventListener("abort", () => Plotly.purge(node));
  node.style.height = `${layout.height}px`;
  const shared = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
    margin: { l: 56, r: 10, t: 30, b: 42 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", font: { color: INK } },
  };
  await Plotly.react(node, traces, { ...shared, ...layout }, { responsive: true, displayModeBar: false, showTips: false, doubleClick: false });
}
