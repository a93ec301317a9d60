// Renaming, pinning, exporting and deleting a chat.

import { call } from "./api.js";
import { askText, confirm, menu, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { newChat } from "./follow.js";
import { state, update } from "./state.js";

export function chatMenu(anchor, chat) {
  const path = `/chats/${chat.id}`;
  const change = async (method, body) => {
    await call(method, path, body);
    update({ listed: null });
  };
  const rename = async () => {
    const title = await askText("Rename chat", chat.title, 200);
    if (title !== null) await change("PUT", { title });
  };
  const remove = async () => {
    const question = `Delete “${chat.title}” for good? Files that it changed stay as they are.`;
    if (!(await confirm("Delete chat", question, "Delete"))) return;
    await change("DELETE");
    if (state.chat.id === chat.id) await newChat();
  };
  const handOver = async () => {
    const command = `stilts --resume-id ${chat.id}`;
    await call("POST", `${path}/close`);
    await navigator.clipboard.writeText(command);
    toast(`Copied: ${command}`);
  };
  const save = (format) =>
    h("a", { href: `/api${path}/export?format=${format}`, download: "" }).click();
  menu(anchor, [
    { icon: "edit", label: "Rename", act: rename },
    {
      icon: "pin",
      label: chat.pinned ? "Unpin" : "Pin",
      act: () => change("PUT", { pinned: !chat.pinned }),
    },
    { icon: "download", label: "Export as Markdown", act: () => save("md") },
    { icon: "download", label: "Export as JSON", act: () => save("json") },
    { icon: "terminal", label: "Continue in a terminal", act: handOver },
    { icon: "trash", label: "Delete", act: remove },
  ]);
}
