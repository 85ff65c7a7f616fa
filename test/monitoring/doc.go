// Package monitoring reads the dashboards and alert rules in deploy/monitoring, and fills in their
// variables as Grafana does, for the tests that run them.
package monitoring
