// Runs under a `Connection-Allowlist` that has only the first address. The host answers both.

/** @param {string} name */
const reaches = (name) => fetch(name).then((answer) => answer.ok, () => false);

Promise.all([reaches("allowed"), reaches("forbidden")]).then(([allowed, forbidden]) =>
  postMessage(allowed && !forbidden),
);
