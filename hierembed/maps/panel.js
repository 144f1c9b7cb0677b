// The controls and the legend. Text enters the page only as text nodes.

const MOST_BUTTONS = 3; // a control with more options is a drop-down list

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** One control, set to its first option. `choose` is called with the option that the reader picks. */
function controlOf({ name, options, slider }, choose) {
  const title = element("b", {}, name);
  if (slider) {
    const output = element("output", {}, options[0]);
    const oninput = ({ target }) => choose((target.ariaValueText = output.value = options[target.value]));
    const input = element("input", { type: "range", max: options.length - 1, value: 0, ariaLabel: name, ariaValueText: options[0], oninput });
    return element("div", { className: "slider" }, title, input, output);
  }
  if (options.length > MOST_BUTTONS) {
    const onchange = ({ target }) => choose(options[target.selectedIndex]);
    return element("div", {}, title, element("select", { ariaLabel: name, onchange }, ...options.map((option) => new Option(option))));
  }
  const onclick = ({ target }) => {
    for (const button of buttons) button.ariaPressed = button === target;
    choose(target.textContent);
  };
  const buttons = options.map((option, at) => element("button", { ariaPressed: at === 0, onclick }, option));
  return element("div", { role: "group", ariaLabel: name }, title, ...buttons);
}

/** A check box for a layer that the reader may hide. */
function switchOf(layer, onChange) {
  const onchange = ({ target }) => {
    layer.visible = target.checked;
    onChange();
  };
  return element("label", {}, element("input", { type: "checkbox", checked: layer.visible, onchange }), layer.name);
}

/** What a layer's colours mean in its current view. */
function legendOf(layer) {
  const rows = layer.view.swatches.filter((swatch) => swatch.label).map(({ label, colour, width_px }) => {
    const style = `background: ${colour}; opacity: ${layer.opacity}; height: ${layer instanceof Lines ? width_px : 12}px`;
    return element("span", {}, element("i", { style }), label);
  });
  const { title, note } = layer.view;
  return element("div", {}, ...(title ? [element("b", {}, title)] : []), ...(note ? [element("p", {}, note)] : []), ...rows);
}
