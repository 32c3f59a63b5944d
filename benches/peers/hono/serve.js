// Serves the Hono template under Node, on the port that it is given.
import { serve } from "@hono/node-server";
import app from "./src/app.js";

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.argv[2]) });
