//go:build unix

package cli

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sekali-go/sekali/internal/testdb"
)

const (
	adminToken = "sixteen-or-more-token"
	withAdmin  = "admin: {listen: 127.0.0.1:0, token: " + adminToken + "}"
)

// admin returns a client of the command's admin listener.
func (c *command) admin(scheme string, client *http.Client) *server {
	c.f.Helper()
	c.logs("the dashboard")
	_, line, _ := strings.Cut(c.stderr.String(), `"admin":"`)
	address, _, _ := strings.Cut(line, `"`)
	return &server{command: c, url: scheme + "://" + address, client: client, token: adminToken}
}

func TestServeHasTheDashboardAndTheMetricsOnTheAdminListener(t *testing.T) {
	each(t, func(f *fixture) {
		f.addClients("charge")
		f.extend(withAdmin)
		s := f.startServer()
		admin := s.admin("http", s.client)
		paid := s.post(200, "charge", "order-1", charge(1)).op()

		admin.get(200, "/").has("Overview")
		admin.get(200, "/search?q=order-1").has(paid.ID) // The clients' scopes are tried.
		admin.get(200, "/metrics").has(`kind="charge"`)
		for _, path := range []string{"/", "/metrics", "/operation?id=" + paid.ID} {
			admin.as("shop-token").get(401, path)
			s.as(adminToken).get(404, path)
		}
		s.stop()
	})
}

func TestReconcileHasThemUnlessItRunsOnce(t *testing.T) {
	each(t, func(f *fixture) {
		f.run(exitUnsettled, payment(1, "pending"), "--wait", "0s")
		f.extend(withAdmin)
		if once := f.sekali(exitOK, "reconcile", "--once"); strings.Contains(once.String(), "dashboard") {
			f.Errorf("one pass served: %s", once)
		}
		c := f.start("reconcile", "--json")
		admin := c.admin("http", &http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
		admin.get(200, "/search?q=order:1").has("pending")
		admin.get(200, "/metrics").has("sekali_")
		admin.as("").get(401, "/metrics")

		c.interrupt()
		c.exits(exitOK)
		if _, err := admin.try(http.MethodGet, "/", ""); err == nil {
			f.Error("it still listens")
		}
	})
}

func TestAnAdminListenerThatCannotStartStopsTheCommandFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testdb.SQLite(t))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(f, err)
	defer taken.Close()
	for _, bad := range []struct {
		admin, says string
		code        int
	}{
		{"{listen: 127.0.0.1:0}", "token", exitBadInput},
		{"{listen: 127.0.0.1:0, token: hunter2}", "admin.token: the token needs at least 16", exitBadInput},
		{"{listen: " + taken.Addr().String() + ", token: " + adminToken + "}", "admin.listen: listen tcp " + taken.Addr().String(), exitFailure},
	} {
		f.configure()
		f.extend(clients+"    kinds: [charge]\nadmin: %s", bad.admin)
		f.sekali(bad.code, "serve").says(bad.says)
		f.sekali(bad.code, "reconcile").says(bad.says)
		if bad.code == exitBadInput {
			f.sekali(bad.code, "config", "check").says(bad.says)
		}
		f.wantNoFile()
	}
}
