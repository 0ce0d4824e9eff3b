package dashboard_test

import (
	"log"
	"net/http"
	"os"

	"github.com/sekali-go/sekali/adapters/dashboard"
	"github.com/sekali-go/sekali/engine"
)

func ExampleNew() {
	var eng *engine.Engine // With its kinds registered.
	mux := http.NewServeMux()

	admin, err := dashboard.New(eng, dashboard.Config{Token: os.Getenv("ADMIN_TOKEN"), Scopes: []string{"shop"}})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/admin/", admin)
}
