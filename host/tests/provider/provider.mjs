// An OpenID provider for the tests: npm's `oidc-provider`, with pages that load nothing from elsewhere.
// Usage: node provider.mjs TOOLS_FOLDER. It prints its URL, reads the origin of its one site from stdin,
// and serves until stdin closes. Any password is right.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

const library = createRequire(`${process.argv[2]}/`).resolve("oidc-provider");
const { Provider } = await import(pathToFileURL(library).href);

// Another address than the host's, so that a browser takes it for another site.
const server = createServer().listen(0, "127.0.0.2");
await once(server, "listening");
const issuer = `http://127.0.0.2:${server.address().port}`;
const input = createInterface({ input: process.stdin }).on("close", () => process.exit());
console.log(issuer);
const [site] = await once(input, "line");

const addresses = {
  redirect_uris: [`${site}/_difc/callback`],
  post_logout_redirect_uris: [`${site}/_difc/login`],
};
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  clients: [
    { client_id: "site", client_secret: "s3cret: +/%", ...addresses },
    { client_id: "public", token_endpoint_auth_method: "none", ...addresses },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["org"], groups: ["groups"] },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({
      sub: name,
      email: `${name}@example.com`,
      email_verified: name !== "mallory",
      org: "acme",
      groups: name === "hannah" ? ["hr", "red"] : [],
    }),
  }),
  renderError: (context, error) => {
    context.body = JSON.stringify(error);
  },
  features: {
    devInteractions: { enabled: false },
    rpInitiatedLogout: {
      logoutSource: (context, form) => {
        context.body = `<!doctype html>Leave the provider?${form}<button form="op.logoutForm" name=logout value=yes>Yes</button>`;
      },
    },
  },
});

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html");
    response.end(`<!doctype html>The provider asks<form method=post><input id=name name=name><input id=password>
      <button>Go</button><button id=cancel name=cancel>Cancel</button></form>`);
    return;
  }
  const fields = new URLSearchParams(await text(request));
  if (fields.has("cancel")) {
    await provider.interactionFinished(request, response, { error: "access_denied" });
    return;
  }
  const accountId = fields.get("name");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
);
console.log("ready");
