version: 1
runs:
  - paths: ["/home/*/runs/*/train.log"]
receivers:
  - {type: slack, url_file: $CREDENTIALS_DIRECTORY/slack}
