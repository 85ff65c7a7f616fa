// Command dashboards writes Gleaner's Grafana dashboards: a fleet view and a node view, each for
// InfluxDB and for Prometheus. It is a module of its own, so that the agent does not depend on
// Grafana's SDK. From the top of the repository:
//
//	go -C dashboards run .
package main
