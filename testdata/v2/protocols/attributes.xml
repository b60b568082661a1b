<?xml version='1.0' encoding='UTF-8'?>
<root version="1.1">
<Table_xml name="stock" first="true" last="true" attributes="test.owner=run+%26+%E6%95%B0%E9%87%8F" table_attributes="hint.captured=true&amp;test.owner=table">
<file name="stock" id="c1" mode="0" attributes="test.owner=file"/>
<column name="id" type="int" native="mysql:int" attributes="hint.ignores=5&amp;hint.last_id=41&amp;hint.wider_type=4&amp;test.owner=column"/>
</Table_xml>
<Data_xml><info><SEQUENCE>1</SEQUENCE><SOURCE_TABLE>stock</SOURCE_TABLE><PRIMARY_KEY/><OPERATION>0</OPERATION><TIMESTAMP>1970-01-01T00:00:00.000001Z</TIMESTAMP><NODE>shop&lt;0123456789.abcdef0123</NODE></info><data><id>7</id></data></Data_xml>
</root>
