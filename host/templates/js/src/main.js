// The component's entry. The engine turns each wasi:http request into a service worker's `fetch` event.
import { fire } from "hono/service-worker";
import app from "./app.js";

// If the world has other exports, such as `region`, they are the app's.
export * from "./app.js";

// By default, a 404 would send the request on to the network.
fire(app, { fetch: undefined });
