// The explorer as a page of its own.
import { askServer } from "./channel.js";
import { Explorer } from "./explorer.js";

new Explorer(document.querySelector(".explorer"), askServer);
