// Package crashtest makes payments through real processes while it kills them and
// breaks their database and their providers, and then holds what was recorded
// against the providers' ledger. It runs on Linux. See docs/crashtest.md.
package crashtest
