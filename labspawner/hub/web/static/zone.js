// Tells the hub the reader's time zone, in which it then writes every time.
import { remember } from "./cookies.js";

remember("labspawner-zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
