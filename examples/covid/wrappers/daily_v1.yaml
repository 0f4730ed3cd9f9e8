# From 22 January 2020.
source: daily
read:
  path: ${COVID_DATA}/*.csv
columns:
  Confirmed: {default: 0}
  Deaths: {default: 0}
  Last Update: {formats: ["%m/%d/%Y %H:%M", "%m/%d/%y %H:%M"], timezone: UTC}
attributes:
  day: CAST(strptime(_file, '%m-%d-%Y.csv') AS DATE)
  name: trim("Country/Region")
  province: '"Province/State"'
  updated: '"Last Update"'
view: |
  ?r a :Report ; :day ?day ; :country ?c ; :province ?province ; :updated ?updated ;
     :confirmed ?Confirmed ; :deaths ?Deaths .
  ?c :name ?name .
