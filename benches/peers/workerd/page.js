// The benchmarks' page, as a worker.
const page = new TextEncoder().encode("x".repeat(10_240));

export default { fetch: () => new Response(page) };
