// The folder picker.

import { get } from "./api.js";
import { dialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { baseName } from "./format.js";
import { icon } from "./icons.js";

/** It stays open if `use` fails, so that another folder can be picked. */
export async function pickFolder(start, use) {
  const onkeydown = (event) => event.key === "Enter" && browse(path.value);
  const path = h("input", {
    value: start,
    "aria-label": "Folder",
    autofocus: true,
    spellcheck: false,
    onkeydown,
  });
  const [list, recent] = [h("div.list"), h("div.chips", { "aria-label": "Recent folders" })];
  const choose = async (folder) => {
    await use(folder);
    element.close();
  };
  const accept = h(
    "button.button.primary",
    { onclick: () => choose(path.value) },
    "Use this folder",
  );
  const element = dialog(
    "Workspace",
    "folders",
    path,
    list,
    h("h3", {}, "Recent"),
    recent,
    h("div.buttons", {}, accept),
  );

  async function browse(folder) {
    const found = await get("/fs/dirs", { path: folder });
    const row = (symbol, label, to) =>
      h("button.row", { onclick: () => browse(to) }, icon(symbol), label);
    path.value = found.path;
    fill(
      list,
      found.parent && row("up", "Parent folder", found.parent),
      found.folders.map((each) => row("folder", baseName(each), each)),
      found.more && h("p.muted", {}, "There are more. Type the path above."),
    );
    fill(
      recent,
      found.recent.map((each) =>
        h("button.pill", { title: each, onclick: () => choose(each) }, baseName(each)),
      ),
    );
  }

  await browse(start).catch(() => browse(""));
}
