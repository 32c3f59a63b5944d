// Node collects all of its garbage whenever a large WebAssembly memory grows, and jco's tools grow theirs
// hundreds of times. This has each take its room at once. The app builds the same without it, but slowly.
const ROOM_BYTES = 512 << 20;

const { instantiate } = WebAssembly;
Object.assign(WebAssembly, {
  /** @param {Parameters<typeof instantiate>} given */
  async instantiate(...given) {
    const made = await instantiate(...given);
    const { memory, cabi_realloc: realloc, check_init: isTheApp } = made.exports ?? {};
    if (memory && typeof realloc === "function" && !isTheApp) {
      // The allocator keeps what it is given back. Pages cost nothing until they are used.
      realloc(realloc(0, 0, 1, ROOM_BYTES), ROOM_BYTES, 1, 1);
    }
    return made;
  },
});
