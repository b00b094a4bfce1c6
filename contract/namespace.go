package contract

// Namespace is ztpflow's own on the hub. It holds the ledgers, and nothing from Git is applied to it.
const Namespace = "ztpflow"
