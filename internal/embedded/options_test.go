package embedded

import "github.com/ztpflow/ztpflow/internal/server"

type Options = server.TemporalOptions
