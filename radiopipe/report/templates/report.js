"use strict";
// Users' names reach the page only through textContent, so they stay text.
const byId = (id) => document.getElementById(id);
const show = (id, text) => { byId(id).textContent = text; };
const dataOf = (widget) => JSON.parse(widget.querySelector("script").textContent);
const percent = (share) => (Number.isFinite(share) ? (100 * share).toFixed(1) + "%" : "–");
const brief = (value) => String(Number(value.toPrecision(6)));

function startExplorer(widget) {
  const data = dataOf(widget);
  const slider = byId("cutoff-slider"), field = byId("prevalence"), menu = byId("explorer-class");
  // Until they are edited, the controls stand for the exact frozen cutoff and prevalence, not rounded ones.
  let chosen, cutoff, prevalence;

  function update() {
    const above = (scores) => scores.filter((score) => score >= cutoff).length;
    const tp = above(chosen.positive), fp = above(chosen.negative);
    const fn = chosen.positive.length - tp, tn = chosen.negative.length - fp;
    const sensitivity = tp / (tp + fn), specificity = tn / (tn + fp);
    const found = sensitivity * prevalence, cleared = specificity * (1 - prevalence);
    const ppv = found / (found + (1 - specificity) * (1 - prevalence));
    const npv = cleared / (cleared + (1 - sensitivity) * prevalence);
    for (const [name, count] of Object.entries({ tp, fn, fp, tn })) show("explorer-" + name, count);
    for (const [name, share] of Object.entries({ sensitivity, specificity, ppv, npv })) {
      show("explorer-" + name, percent(share));
    }
    show("cutoff-value", brief(cutoff) + (data.frozen && cutoff === chosen.cutoff ? " (frozen)" : ""));
  }

  function reset() {
    chosen = data.classes[menu.selectedIndex];
    const { positive, negative } = chosen;
    let low = 0, high = 1, step = 0.001;
    if (data.output === "score") {
      low = Math.min(positive[0], negative[0], chosen.cutoff);
      high = Math.max(positive.at(-1), negative.at(-1), chosen.cutoff);
      step = 10 ** Math.floor(Math.log10((high - low || 1) / 200));
    }
    const onStep = (steps) => Number((steps * step).toPrecision(12));
    Object.assign(slider, { min: onStep(Math.floor(low / step)), max: onStep(Math.ceil(high / step)), step: onStep(1) });
    slider.value = cutoff = chosen.cutoff;
    prevalence = positive.length / (positive.length + negative.length);
    field.value = (100 * prevalence).toFixed(1);
    update();
  }

  slider.addEventListener("input", () => { cutoff = slider.valueAsNumber; update(); });
  field.addEventListener("input", () => {
    prevalence = field.validity.valid ? field.valueAsNumber / 100 : NaN;
    update();
  });
  menu.addEventListener("change", reset);
  byId("explorer-reset").addEventListener("click", reset);
  reset();
}

function startCalculator(widget) {
  const data = dataOf(widget);
  const fields = [...widget.querySelectorAll("input")];

  function update() {
    let score = data.intercept;
    const outside = [], empty = fields.filter((field) => field.value === "").length;
    data.terms.forEach((term, place) => {
      const field = fields[place];
      const value = field.value !== "" || field.validity.badInput ? field.valueAsNumber : term.fill ?? NaN;
      if (value < term.low || value > term.high) outside.push(term.name);
      score += term.coefficient * value;
    });
    const probability = 1 / (1 + Math.exp(-score));
    const known = !Number.isNaN(probability) && empty < fields.length;
    show("calculator-probability", known ? probability.toFixed(4) : "–");
    show("calculator-call", known ? data.classes[Number(probability >= data.cutoff)] : "–");
    show("calculator-note", [
      known && empty ? `${empty} of ${fields.length} values are missing and were filled in.` : "",
      outside.length ? `Outside the training range: ${outside.join(", ")}.` : "",
    ].join(" ").trim());
  }

  widget.addEventListener("input", update);
  update();
}

if (byId("explorer")) startExplorer(byId("explorer"));
if (byId("calculator")) startCalculator(byId("calculator"));
