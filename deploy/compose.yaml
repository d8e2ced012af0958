# SITE=/srv/shop docker compose -f deploy/compose.yaml up --detach
#
# That folder holds site.yaml and secrets.env, and gets the history. User 1000 must be able to write
# to it. secrets.env sets CROWDNET_TOKEN, and any ${VARIABLE} of site.yaml.
name: crowdnet
services:
  crowdnet:
    build:
      context: ..
      target: counting
      args: { GROUP: summaries }
    command: [serve, site.yaml, --host, 0.0.0.0]
    env_file: ${SITE:?name the folder that holds site.yaml}/secrets.env
    ports:
      - ${BIND:-127.0.0.1}:8780:8780 # BIND=0.0.0.0 opens it to the network
    volumes:
      - ${SITE:?name the folder that holds site.yaml}:/work
      - /etc/localtime:/etc/localtime:ro # "today" is the host's
    init: true
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 8192
