# MySQL 8.4 from conda-forge where micromamba is at hand; else a mysqld on PATH; else MariaDB.

. "$recipes/mariadb.sh"

mysql_program() {
	local program
	for program in "$programs/mysql/bin/mysqld" "$(PATH=$PATH:/usr/sbin command -v mysqld)"; do
		if [ -x "$program" ] && [[ $("$program" --version) != *MariaDB* ]]; then
			echo "$program"
			return
		fi
	done
	return 1
}

mysql_install() {
	mysql_program >/dev/null && return
	if command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$programs/mysql" -c conda-forge mysql-server=8.4 mysql-client=8.4
	else
		echo "scripts/servers: no MySQL and no micromamba here, so MariaDB stands in for it"
		mariadb_install
	fi
}

mysql_init() {
	if mysql_program; then
		"$(mysql_program)" --no-defaults --initialize-insecure --user="$(id -un)" --datadir="$dir/data"
	else
		mariadb_init
	fi
}

mysql_start() {
	if mysql_program >/dev/null; then
		mysqld_start "$(mysql_program)" --mysqlx=OFF --gtid-mode=ON --enforce-gtid-consistency=ON --innodb-redo-log-capacity=1G
	else
		mariadb_start
	fi
}

mysql_ready() { mysqld_ready; }

mysql_exports() {
	echo "export CULVERT_TEST_MYSQL=mysql://culvert:culvert-test@127.0.0.1:$port/"
	local program
	program=$(mysql_program) || program=$(command -v mariadb)
	echo "export CULVERT_TEST_MYSQL_CLIENT=$(dirname "$program")/mysql"
}
