# PostgreSQL from the system's packages, with logical decoding, prepared transactions and TLS.

postgres_bin() {
	local initdb
	initdb=$(ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null | sort -V | tail -1) || true
	[ -n "$initdb" ] || initdb=$(command -v initdb) || return 1
	dirname "$initdb"
}

# PostgreSQL refuses to run as root.
postgres_run() {
	local program
	program=$(postgres_bin)/$1
	shift
	if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$program" "$@"); else "$program" "$@"; fi
}

postgres_install() { postgres_bin >/dev/null || apt_install postgresql openssl; }

postgres_init() {
	echo culvert-test >"$dir/password"
	openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=localhost \
		-addext subjectAltName=IP:127.0.0.1 -keyout "$dir/server.key" -out "$dir/server.crt"
	chmod 600 "$dir/server.key"
	[ "$(id -u)" != 0 ] || chown -R postgres "$dir"
	postgres_run initdb -D "$dir/data" -U culvert --pwfile "$dir/password" -A scram-sha-256 -E UTF8 --locale C --no-sync || return
	cat >>"$dir/data/postgresql.conf" <<-CONF
		listen_addresses = '127.0.0.1'
		port = $port
		unix_socket_directories = ''
		external_pid_file = '$dir/postgres.pid'
		wal_level = logical
		max_prepared_transactions = 100
		max_connections = 200
		shared_buffers = 512MB
		max_wal_size = 4GB
		ssl = on
		ssl_cert_file = '$dir/server.crt'
		ssl_key_file = '$dir/server.key'
	CONF
}

postgres_start() { postgres_run pg_ctl -s -D "$dir/data" -l "$dir/postgres.log" start </dev/null; }

postgres_ready() { "$(postgres_bin)/pg_isready" -h 127.0.0.1 -p "$port"; }

# An immediate shutdown: as abrupt as a crash, but it takes the backends along.
postgres_signal() { echo QUIT; }

postgres_exports() {
	echo "export CULVERT_TEST_POSTGRES=postgres://culvert:culvert-test@127.0.0.1:$port/postgres"
	echo "export CULVERT_TEST_POSTGRES_CA=$dir/server.crt"
}
