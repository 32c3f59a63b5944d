using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [(
    name = "page",
    worker = (modules = [(name = "page.js", esModule = embed "page.js")], compatibilityDate = "2026-12-01"),
  )],
  sockets = [(name = "http", http = (), service = "page")],
);
