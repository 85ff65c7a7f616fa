package agent

import (
	"context"
	"fmt"
	"net"

	"gleaner.dev/gleaner/pkg/stats"
)

// serve starts the HTTP interface, which lasts until ctx ends. The Influx is nil without a URL.
func (o Options) serve(ctx context.Context) (*stats.Server, *stats.Influx, error) {
	var influx *stats.Influx
	if o.Influx.URL != "" {
		var err error
		o.Influx.Logger = o.Logger
		if influx, err = stats.NewInflux(o.Influx); err != nil {
			return nil, nil, fmt.Errorf("check the --influx flags: %w", err)
		}
	}
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; set --listen to a free address, such as :9753", err)
	}
	handler := stats.NewServer(influx)
	server := newHTTPServer(handler)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(boundedListener{listener}) }() // If it fails, so does the liveness probe.
	return handler, influx, nil
}
