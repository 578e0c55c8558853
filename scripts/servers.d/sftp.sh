# OpenSSH, serving only SFTP to the user who starts it, by a key made for the purpose.

sftp_program() { PATH=$PATH:/usr/sbin command -v sshd; }

sftp_install() { sftp_program >/dev/null || apt_install openssh-server; }

sftp_init() {
	local type
	mkdir "$dir/files"
	ssh-keygen -q -t ed25519 -N '' -f "$dir/client_key"
	for type in ecdsa ed25519; do ssh-keygen -q -t $type -N '' -f "$dir/host_$type"; done
	# Like most real ones, this list has only one of the server's keys.
	echo "[127.0.0.1]:$port $(cat "$dir/host_ed25519.pub")" >"$dir/known_hosts"
	cat >"$dir/sshd_config" <<-CONF
		ListenAddress 127.0.0.1:$port
		HostKey $dir/host_ecdsa
		HostKey $dir/host_ed25519
		AuthorizedKeysFile $dir/client_key.pub
		AuthenticationMethods publickey
		AllowUsers $(id -un)
		StrictModes no
		PidFile none
		MaxStartups 100
		DisableForwarding yes
		Subsystem sftp internal-sftp
		ForceCommand internal-sftp -d $dir/files
	CONF
}

sftp_start() {
	[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
	background sshd "$(sftp_program)" -D -e -f "$dir/sshd_config"
}

sftp_ready() { (exec 3<>"/dev/tcp/127.0.0.1/$port"); }

sftp_exports() {
	echo "export CULVERT_TEST_SFTP=sftp://$(id -un)@127.0.0.1:$port$dir/files"
	echo "export CULVERT_TEST_SFTP_KEY=$dir/client_key"
	echo "export CULVERT_TEST_SFTP_KNOWN_HOSTS=$dir/known_hosts"
}
