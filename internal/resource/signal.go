package resource

import "gleaner.dev/gleaner/internal/verdict"

// Signal is the latest word on how the services are doing.
type Signal = verdict.Signal
