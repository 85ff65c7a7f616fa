// Package monitoring reads the dashboards and alert rules in deploy/monitoring, for the tests that run them.
package monitoring
